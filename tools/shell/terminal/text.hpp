#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::tools::shell {

enum class tone : std::uint8_t { plain, heading, faint, good, warning, bad };

/// Any bytes, from anyone.
struct fragment {
  std::string text;
  tone look = tone::plain;
};

using line = std::vector<fragment>;

/// Spells out what a terminal would obey and not show, as in `\x1b`: control characters, marks that
/// reorder text, and bytes that are not UTF-8. A second pass changes nothing.
std::string visible(std::string_view text);

/// The same, but keeps tabs and line ends.
std::string visible_lines(std::string_view text);

/// In columns of a terminal, once made visible.
std::size_t width_of(std::string_view text);
std::size_t width_of(const line& fragments);

/// At most `width` columns, the last an ellipsis if anything is left out.
line cut(const line& fragments, std::size_t width);

/// Visible pieces of at most `width` columns, broken at spaces where there are any.
std::vector<std::string> wrap(std::string_view text, std::size_t width);

/// The only escape sequences in the result are those of the tones, if `has_color`.
std::string render(const line& fragments, bool has_color);

std::string_view last_lines(std::string_view text, std::uint32_t count);

} // namespace troupe::tools::shell
