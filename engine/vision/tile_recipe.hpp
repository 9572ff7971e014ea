#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "engine/types/picture.hpp"
#include "engine/vision/pixel_scale.hpp"

namespace troupe::engine {

/// What a chat template writes for an image, and what stands for each row of a tile.
inline constexpr std::string_view image_token = "<image>";

struct tiled_picture {
  std::vector<rgb_image> tiles;
  /// Takes the picture's place in the prompt. It has an `image_token` for each row of each tile.
  std::string wording;
};

/// How SmolVLM's processor cuts a picture into the squares that its vision tower takes.
class tile_recipe {
public:
  /// Throws `model_error`.
  explicit tile_recipe(const std::filesystem::path& folder);

  [[nodiscard]] const pixel_scale& scale() const { return scale_; }

  /// Before the file has been looked into: what a photograph, or a short video, comes to.
  [[nodiscard]] std::uint32_t likely_tokens(picture_kind kind) const;

  /// Throws `prediction_error`.
  [[nodiscard]] tiled_picture apply(picture_kind kind, std::string_view file) const;

private:
  tile_recipe(const std::filesystem::path& folder, const settings& processor);

  [[nodiscard]] extent fitted(extent original) const;
  [[nodiscard]] extent in_whole_tiles(extent size) const;
  [[nodiscard]] tiled_picture cut_image(std::string_view file, bool splits) const;
  [[nodiscard]] tiled_picture cut_video(std::string_view file) const;
  /// Adds it as one tile, after `name`.
  void add_tile(rgb_image tile, std::string_view name, tiled_picture& picture) const;
  void add_whole(const rgb_image& image, tiled_picture& picture) const;

  pixel_scale scale_;
  resample_filter filter_;
  std::size_t longest_edge_;
  bool splits_;
  std::size_t tile_edge_ = 0;
  std::uint32_t tile_tokens_ = 0;
  double frames_per_second_ = 1;
  std::size_t most_frames_ = 32;
};

} // namespace troupe::engine
