#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace troupe::engine {

enum class image_format : std::uint8_t { jpeg, png, webp, gif };

/// By its first bytes, since clients often give the wrong type.
constexpr std::optional<image_format> format_of_image(std::string_view file) {
  if (file.starts_with("\xFF\xD8\xFF")) {
    return image_format::jpeg;
  }
  if (file.starts_with("\x89PNG")) {
    return image_format::png;
  }
  if (file.starts_with("RIFF") && file.size() >= 12 && file.substr(8, 4) == "WEBP") {
    return image_format::webp;
  }
  const bool is_gif = file.starts_with("GIF87a") || file.starts_with("GIF89a");
  return is_gif ? std::optional(image_format::gif) : std::nullopt;
}

} // namespace troupe::engine
