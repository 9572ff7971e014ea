#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace troupe::engine {

struct extent {
  std::size_t width = 0;
  std::size_t height = 0;

  [[nodiscard]] std::size_t pixels() const { return width * height; }
  bool operator==(const extent&) const = default;
};

struct region {
  std::size_t left = 0;
  std::size_t top = 0;
  extent size;
};

struct rgb_image {
  static constexpr std::size_t channels = 3;

  explicit rgb_image(extent of) : size(of), values(of.pixels() * channels) {}

  [[nodiscard]] std::uint8_t* at(std::size_t x, std::size_t y) {
    return &values[((y * size.width) + x) * channels];
  }
  [[nodiscard]] const std::uint8_t* at(std::size_t x, std::size_t y) const {
    return &values[((y * size.width) + x) * channels];
  }

  extent size;
  /// [height][width][channels]
  std::vector<std::uint8_t> values;
};

/// Throws `prediction_error` for one that would take too much memory to decode.
void check_pixels(extent size);

/// How a file's pixels lie, as EXIF numbers it: from 1, which is upright, to 8.
enum class orientation : std::uint8_t {
  upright = 1,
  upside_down = 3,
  /// It has to be turned clockwise, and anticlockwise.
  on_its_left = 6,
  on_its_right = 8,
};

extent upright_size(extent stored, orientation lie);
rgb_image set_upright(rgb_image stored, orientation lie);

rgb_image crop(const rgb_image& whole, const region& part);

} // namespace troupe::engine
