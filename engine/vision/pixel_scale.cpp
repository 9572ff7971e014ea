#include "engine/vision/pixel_scale.hpp"

#include <algorithm>
#include <vector>

#include "engine/model/files/mapped_file.hpp"

namespace troupe::engine {
namespace {

std::vector<double> read_for_channels(const settings& processor, std::string_view key) {
  std::vector<double> values = processor.numbers(key);
  if (values.size() == 1) {
    values.assign(rgb_image::channels, values.front());
  }
  if (values.size() != rgb_image::channels) {
    processor.refuse(key, "it needs a number for each of red, green and blue");
  }
  return values;
}

} // namespace

settings open_image_processor(const std::filesystem::path& folder) {
  if (const auto whole = folder / "processor_config.json"; is_listed(whole)) {
    if (const settings processor(whole); processor.is_set("image_processor")) {
      return processor.section("image_processor");
    }
  }
  return settings(folder / "preprocessor_config.json");
}

resample_filter read_filter(const settings& processor, resample_filter usual) {
  return static_cast<resample_filter>(
      processor.whole("resample", 1, 3).value_or(static_cast<std::uint32_t>(usual)));
}

pixel_scale::pixel_scale(const settings& processor) {
  const bool rescales = processor.flag("do_rescale").value_or(true);
  const double factor = rescales ? processor.positive("rescale_factor").value_or(1.0 / 255) : 1;
  std::vector<double> means(rgb_image::channels, 0);
  std::vector<double> deviations(rgb_image::channels, 1);
  if (processor.flag("do_normalize").value_or(true)) {
    means = read_for_channels(processor, "image_mean");
    deviations = read_for_channels(processor, "image_std");
  }
  if (std::ranges::min(deviations) <= 0) {
    processor.refuse("image_std", "each must be above 0");
  }
  for (std::size_t channel = 0; channel < values_.size(); ++channel) {
    double byte = 0;
    for (float& value : values_.at(channel)) {
      value = static_cast<float>(((byte++ * factor) - means[channel]) / deviations[channel]);
    }
  }
}

void pixel_scale::write_planes(const rgb_image& image, const region& part, float* target) const {
  for (std::size_t channel = 0; channel < values_.size(); ++channel) {
    const std::span value_of = values_.at(channel);
    for (std::size_t y = 0; y < part.size.height; ++y) {
      const std::uint8_t* row = image.at(part.left, part.top + y) + channel;
      for (std::size_t x = 0; x < part.size.width; ++x) {
        *target++ = value_of[row[x * rgb_image::channels]];
      }
    }
  }
}

} // namespace troupe::engine
