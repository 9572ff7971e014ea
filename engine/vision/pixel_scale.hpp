#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <span>

#include "engine/media/resample.hpp"
#include "engine/model/files/settings.hpp"

// What the image processors of all models have in common.

namespace troupe::engine {

/// From `preprocessor_config.json`, or a section of `processor_config.json`. Throws `model_error`.
settings open_image_processor(const std::filesystem::path& folder);

resample_filter read_filter(const settings& processor, resample_filter usual);

/// The number that a model gets for each byte of each channel.
class pixel_scale {
public:
  explicit pixel_scale(const settings& processor);

  /// Fills `target` as [channels][height][width].
  void write_planes(const rgb_image& image, const region& part, float* target) const;

private:
  std::array<std::array<float, 256>, rgb_image::channels> values_{};
};

} // namespace troupe::engine
