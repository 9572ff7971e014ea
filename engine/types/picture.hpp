#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "engine/types/prediction.hpp"

namespace troupe::engine {

/// Of one file, so that it fits in one message to a worker.
inline constexpr std::size_t max_picture_bytes = std::size_t{24} << 20U;
/// Of all that the pictures of one request become, for the same reason.
inline constexpr std::size_t max_prepared_bytes = std::size_t{30} << 20U;

enum class picture_kind : std::uint8_t {
  image,
  /// An image that its client wants seen at a low resolution.
  glance,
  video,
};

/// An image or a video in a request.
struct picture {
  picture_kind kind = picture_kind::image;
  /// Where the request has it, as in `messages[0].content[1]`.
  std::string field;
  /// A data URL or one of HTTP, base64, or the file itself.
  std::string source;
  /// What the model's media pool has made of it. Null until then.
  std::shared_ptr<const prediction> prepared;

  bool operator==(const picture&) const = default;
};

/// Where a chat has its pictures, its text has these noncharacters, and it has them nowhere else.
inline constexpr std::string_view image_mark = "\uFFFF";
inline constexpr std::string_view video_mark = "\uFFFE";

} // namespace troupe::engine
