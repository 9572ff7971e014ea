#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string_view>

#include "engine/types/tensor.hpp"
#include "engine/vision/pixel_scale.hpp"

namespace troupe::engine {

/// How a classifier's processor resizes an image, and keeps its middle.
class crop_recipe {
public:
  /// Throws `model_error`.
  explicit crop_recipe(const std::filesystem::path& folder);

  [[nodiscard]] extent size() const { return kept_; }

  /// `pixel_values`, with one row. Throws `prediction_error`.
  [[nodiscard]] tensor apply(std::string_view file) const;

private:
  explicit crop_recipe(const settings& processor);

  [[nodiscard]] extent resized(extent original) const;

  pixel_scale scale_;
  resample_filter filter_ = resample_filter::bilinear;
  /// Present: the image keeps its proportions. Otherwise it is stretched to `stretched_`.
  std::optional<std::size_t> shortest_edge_;
  extent stretched_;
  extent kept_;
};

} // namespace troupe::engine
