#pragma once

#include <string>
#include <vector>

#include "engine/encoder/activation.hpp"
#include "engine/types/prediction.hpp"

// What classifiers of text and of images have in common.

namespace troupe::engine {

// These read `config.json`, and throw `model_error`.
std::vector<std::string> read_class_labels(const settings& config);
/// As the classification pipelines of transformers pick it.
activation usual_activation(const settings& config, std::size_t labels);

/// `label` and `score` of the best class, and all `scores`.
data_spec class_outputs(std::size_t labels);

/// Those outputs, from `logits` of [rows][labels].
prediction name_best_classes(const std::vector<std::string>& labels, activation kind,
                             std::vector<float> logits);

} // namespace troupe::engine
