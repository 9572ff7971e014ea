#pragma once

#include <cstdint>

#include "engine/media/rgb_image.hpp"

// Models were trained on what Pillow makes of an image. libvips enlarges with another kernel and on
// another grid, so this is ours: across and then down, rounding to bytes after each.

namespace troupe::engine {

/// Numbered as in a processor's `resample`.
enum class resample_filter : std::uint8_t { lanczos = 1, bilinear = 2, bicubic = 3 };

/// That part of the image as it would be at `size`. The rest is never computed.
rgb_image resample(const rgb_image& source, extent size, const region& part,
                   resample_filter filter);

inline rgb_image resample(const rgb_image& source, extent size, resample_filter filter) {
  return resample(source, size, {0, 0, size}, filter);
}

} // namespace troupe::engine
