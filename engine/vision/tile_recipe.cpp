#include "engine/vision/tile_recipe.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "engine/media/image_file.hpp"
#include "engine/media/video_file.hpp"
#include "engine/model/vision_checkpoint.hpp"

// The model was trained on these very words, and on sizes that were rounded in just this way.

namespace troupe::engine {
namespace {

constexpr std::string_view tile_border = "<fake_token_around_image>";
constexpr std::uint32_t most_sampled_frames = 99;

/// Gives the longer edge that length, and the other its share of it, rounded down.
extent with_longer_edge(extent size, std::size_t edge) {
  const double ratio = static_cast<double>(size.width) / static_cast<double>(size.height);
  const auto length = static_cast<double>(edge);
  return size.width >= size.height ? extent{edge, static_cast<std::size_t>(length / ratio)}
                                   : extent{static_cast<std::size_t>(length * ratio), edge};
}

/// From 1 to 99.
std::string in_english(std::size_t number) {
  constexpr std::array<std::string_view, 20> small{
      "",         "one",     "two",     "three",     "four",     "five",    "six",
      "seven",    "eight",   "nine",    "ten",       "eleven",   "twelve",  "thirteen",
      "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"};
  constexpr std::array<std::string_view, 8> tens{"twenty", "thirty",  "forty",  "fifty",
                                                 "sixty",  "seventy", "eighty", "ninety"};
  if (number < small.size()) {
    return std::string(small.at(number));
  }
  return fmt::format("{}{}{}", tens.at((number / 10) - 2), number % 10 == 0 ? "" : "-",
                     small.at(number % 10));
}

/// A container's clock is coarse, so a whole second may come out a hair short.
std::uint64_t whole_seconds(double seconds) {
  return static_cast<std::uint64_t>(std::clamp(seconds + 0.002, 0.0, 1e9));
}

} // namespace

tile_recipe::tile_recipe(const std::filesystem::path& folder)
    : tile_recipe(folder, open_image_processor(folder)) {}

tile_recipe::tile_recipe(const std::filesystem::path& folder, const settings& processor)
    : scale_(processor),
      filter_(read_filter(processor, resample_filter::lanczos)),
      longest_edge_(processor.section("size").whole("longest_edge", 1, 4096).value_or(1456)),
      splits_(processor.flag("do_image_splitting").value_or(true)) {
  const vision_shape shape = read_vision_shape(settings(folder / "config.json"));
  tile_edge_ = shape.tile_edge;
  tile_tokens_ = shape.tokens();
  const settings tile = processor.section("max_image_size");
  if (tile.whole("longest_edge", 1, 4096).value_or(364) != tile_edge_) {
    tile.refuse("longest_edge", fmt::format("the vision tower takes {}", tile_edge_));
  }
  if (!processor.flag("do_resize").value_or(true)) {
    processor.refuse("do_resize", "then an image could become any number of tiles");
  }
  const settings sampling = processor.section("video_sampling");
  frames_per_second_ = sampling.positive("fps").value_or(frames_per_second_);
  most_frames_ = sampling.whole("max_frames", 1, most_sampled_frames).value_or(most_frames_);
}

std::uint32_t tile_recipe::likely_tokens(picture_kind kind) const {
  const std::size_t squares = in_whole_tiles(fitted({4, 3})).pixels() / (tile_edge_ * tile_edge_);
  std::size_t tiles = kind == picture_kind::video ? (most_frames_ + 1) / 2 : 1;
  if (kind == picture_kind::image && splits_ && squares > 1) {
    tiles += squares;
  }
  return static_cast<std::uint32_t>(tiles) * tile_tokens_;
}

tiled_picture tile_recipe::apply(picture_kind kind, std::string_view file) const {
  return kind == picture_kind::video ? cut_video(file)
                                     : cut_image(file, splits_ && kind == picture_kind::image);
}

extent tile_recipe::fitted(extent original) const {
  extent size = with_longer_edge(original, longest_edge_);
  std::size_t& shorter = original.width >= original.height ? size.height : size.width;
  shorter = std::max<std::size_t>(shorter + (shorter % 2), 1);
  return size;
}

extent tile_recipe::in_whole_tiles(extent size) const {
  const auto rounded = [&](std::size_t edge) {
    return std::max<std::size_t>((edge + tile_edge_ - 1) / tile_edge_, 1) * tile_edge_;
  };
  const extent grown = with_longer_edge(size, rounded(std::max(size.width, size.height)));
  return {rounded(grown.width), rounded(grown.height)};
}

tiled_picture tile_recipe::cut_image(std::string_view file, bool splits) const {
  const image_file source(file);
  const extent square{tile_edge_, tile_edge_};
  const extent size = fitted(source.size());
  rgb_image image = resample(source.decode(splits ? size : square), size, filter_);
  tiled_picture picture;
  if (const extent grid = in_whole_tiles(size); splits && grid != square) {
    image = resample(image, grid, filter_);
    for (std::size_t row = 0; row < grid.height / tile_edge_; ++row) {
      for (std::size_t column = 0; column < grid.width / tile_edge_; ++column) {
        add_tile(crop(image, {column * tile_edge_, row * tile_edge_, square}),
                 fmt::format("<row_{}_col_{}>", row + 1, column + 1), picture);
      }
      picture.wording += '\n';
    }
    picture.wording += '\n';
  }
  add_whole(image, picture);
  return picture;
}

tiled_picture tile_recipe::cut_video(std::string_view file) const {
  video_file video(file);
  const auto most = static_cast<double>(std::min(most_frames_, video.frames()));
  const auto count = static_cast<std::size_t>(
      std::clamp(std::nearbyint(frames_per_second_ * video.seconds()), 1.0, most));
  const std::uint64_t length = whole_seconds(video.seconds());
  tiled_picture picture{
      .wording = fmt::format(
          "You are provided the following series of {} frames from a {}:{:02}:{:02} [H:MM:SS] "
          "video.\n",
          in_english(count), length / 3600, length / 60 % 60, length % 60)};
  for (std::size_t index = 0; index < count; ++index) {
    const std::size_t frame =
        video.frame_at(static_cast<double>(index) / std::max(static_cast<double>(count - 1), 1.0));
    const std::uint64_t time = whole_seconds(video.seconds_before(frame));
    picture.wording += fmt::format("\nFrame from {:02}:{:02}:", time / 60, time % 60);
    add_whole(video.decode(frame), picture);
  }
  picture.wording += "\n\n";
  return picture;
}

void tile_recipe::add_tile(rgb_image tile, std::string_view name, tiled_picture& picture) const {
  picture.tiles.push_back(std::move(tile));
  picture.wording.append(tile_border).append(name);
  for (std::uint32_t token = 0; token < tile_tokens_; ++token) {
    picture.wording += image_token;
  }
}

void tile_recipe::add_whole(const rgb_image& image, tiled_picture& picture) const {
  add_tile(resample(image, {tile_edge_, tile_edge_}, filter_), "<global-img>", picture);
  picture.wording += tile_border;
}

} // namespace troupe::engine
