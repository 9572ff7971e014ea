#include "engine/media/rgb_image.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "engine/types/prediction.hpp"

namespace troupe::engine {
namespace {

constexpr std::size_t most_pixels = std::size_t{1} << 26U;
constexpr std::size_t longest_edge = std::size_t{1} << 15U;

bool is_transposed(orientation lie) {
  return static_cast<int>(lie) >= 5;
}

} // namespace

void check_pixels(extent size) {
  if (std::max(size.width, size.height) > longest_edge || size.pixels() > most_pixels) {
    throw prediction_error(fmt::format(
        "it has {} by {} pixels, and the limits are {} in all and {} on a side; scale it down",
        size.width, size.height, most_pixels, longest_edge));
  }
}

extent upright_size(extent stored, orientation lie) {
  return is_transposed(lie) ? extent{stored.height, stored.width} : stored;
}

rgb_image set_upright(rgb_image stored, orientation lie) {
  if (lie == orientation::upright) {
    return stored;
  }
  const int number = static_cast<int>(lie);
  const bool flips_columns = number == 2 || number == 3 || number == 7 || number == 8;
  const bool flips_rows = number == 3 || number == 4 || number == 6 || number == 7;
  rgb_image result(upright_size(stored.size, lie));
  for (std::size_t y = 0; y < stored.size.height; ++y) {
    const std::size_t row = flips_rows ? stored.size.height - 1 - y : y;
    for (std::size_t x = 0; x < stored.size.width; ++x) {
      const std::size_t column = flips_columns ? stored.size.width - 1 - x : x;
      std::copy_n(stored.at(x, y), rgb_image::channels,
                  is_transposed(lie) ? result.at(row, column) : result.at(column, row));
    }
  }
  return result;
}

rgb_image crop(const rgb_image& whole, const region& part) {
  rgb_image result(part.size);
  for (std::size_t y = 0; y < part.size.height; ++y) {
    std::copy_n(whole.at(part.left, part.top + y), part.size.width * rgb_image::channels,
                result.at(0, y));
  }
  return result;
}

} // namespace troupe::engine
