#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "engine/encoder/activation.hpp"
#include "engine/types/model_source.hpp"
#include "engine/types/picture.hpp"

namespace troupe::engine {

/// Whether the folder's `config.json` names one.
bool names_image_classifier(const std::filesystem::path& folder);

/// Whether it is served as one. A model that brings a graph of its own takes that graph's tensors.
bool is_image_classifier(const model_source& source);

/// All that an ingress needs of one. Its graph takes `pixel_values` and gives `logits`. Immutable:
/// any thread may use one.
class image_classifier {
public:
  /// Throws `model_error`.
  explicit image_classifier(const std::filesystem::path& folder);

  /// The column `image`, and the outputs of a text classifier. An element is a `picture::source`,
  /// which in JSON has to be text.
  [[nodiscard]] const engine::signature& signature(element_type images) const {
    return images == element_type::text ? of_text_ : of_bytes_;
  }

  /// From a request that is typed by `signature`. Throws `request_error`.
  [[nodiscard]] std::vector<picture> pictures_in(prediction_request columns) const;
  /// Once they are prepared.
  [[nodiscard]] static prediction_request input_of(std::span<const picture> pictures);
  /// Throws `std::runtime_error` unless it has a logit for each label.
  [[nodiscard]] prediction name_classes(const prediction& logits) const;

private:
  std::vector<std::string> labels_;
  activation activation_{};
  std::size_t most_images_ = 0;
  engine::signature of_text_;
  engine::signature of_bytes_;
};

} // namespace troupe::engine
