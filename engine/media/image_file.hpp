#pragma once

#include <string_view>

#include "engine/media/rgb_image.hpp"
#include "engine/types/image_format.hpp"

namespace troupe::engine {

/// Throws `model_error` if libvips is not installed.
void load_image_library();

/// A JPEG, PNG, WebP or GIF file, which must outlive this. Its calls throw `prediction_error`.
class image_file {
public:
  /// Reads only the header, and checks its limits.
  explicit image_file(std::string_view bytes);

  /// Once it is upright.
  [[nodiscard]] extent size() const { return upright_size(stored_size_, lie_); }

  /// Its first frame, upright, and on white where it is transparent. As in Pillow, a colour profile
  /// is ignored. A JPEG that is far larger than `wanted` comes smaller than `size`.
  [[nodiscard]] rgb_image decode(extent wanted) const;

private:
  std::string_view bytes_;
  image_format format_{};
  extent stored_size_;
  orientation lie_ = orientation::upright;
};

} // namespace troupe::engine
