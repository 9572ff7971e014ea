#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/types/prediction.hpp"

// How a model of text looks to the protocols of tensors and tables.

namespace troupe::transport::text_tasks {

/// To decode requests with: a column `text`, and an optional one `text_pair`.
const engine::signature& text_signature();

struct text_rows {
  std::vector<std::string> texts;
  /// Empty, or one for each text.
  std::vector<std::string> pairs;
};

/// Takes a request that was decoded with `text_signature`. Throws `engine::request_error`.
text_rows texts_of(engine::prediction_request request);

/// The columns `label` and `score`: each row's likeliest class, as a Transformers pipeline gives
/// it. `probabilities` is float32, [rows, labels].
engine::prediction best_labels(const engine::tensor& probabilities,
                               std::span<const std::string> labels);

} // namespace troupe::transport::text_tasks
