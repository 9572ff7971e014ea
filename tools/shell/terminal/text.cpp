#include "tools/shell/terminal/text.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include <fmt/core.h>
#include <utf8proc.h>

namespace troupe::tools::shell {
namespace {

struct character {
  std::string_view bytes;
  /// Absent: one byte that is not UTF-8.
  std::optional<std::int32_t> code;

  [[nodiscard]] std::size_t width() const { return code ? utf8proc_charwidth(*code) : 0; }
};

character take_character(std::string_view& text) {
  std::int32_t code = 0;
  const auto size = utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(text.data()),
                                     static_cast<utf8proc_ssize_t>(text.size()), &code);
  const character taken{text.substr(0, size > 0 ? size : 1),
                        size > 0 ? std::optional(code) : std::nullopt};
  text.remove_prefix(taken.bytes.size());
  return taken;
}

bool is_control(std::int32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0);
}

/// Line and paragraph separators, and the embeddings, overrides and isolates of direction.
bool moves_text(std::int32_t code) {
  return (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

std::string spell_out(std::string_view text, bool keeps_layout) {
  std::string shown;
  while (!text.empty()) {
    const auto [bytes, code] = take_character(text);
    if (keeps_layout && bytes == "\r" && text.starts_with('\n')) {
      continue;
    }
    if (bytes == "\n") {
      shown += keeps_layout ? "\n" : "\\n";
    } else if (bytes == "\t") {
      shown += keeps_layout ? "\t" : "\\t";
    } else if (!code || is_control(*code)) {
      shown += fmt::format("\\x{:02x}", code.value_or(static_cast<unsigned char>(bytes.front())));
    } else if (moves_text(*code)) {
      shown += fmt::format("\\u{:04x}", *code);
    } else {
      shown += bytes;
    }
  }
  return shown;
}

/// The longest start of visible `text` that takes at most `width` columns.
std::string_view start_that_fits(std::string_view text, std::size_t width) {
  std::size_t size = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const character next = take_character(rest);
    if (next.width() > width) {
      break;
    }
    width -= next.width();
    size += next.bytes.size();
  }
  return text.substr(0, size);
}

} // namespace

std::string visible(std::string_view text) {
  return spell_out(text, false);
}

std::string visible_lines(std::string_view text) {
  return spell_out(text, true);
}

std::size_t width_of(std::string_view text) {
  const std::string shown = visible(text);
  std::size_t width = 0;
  for (std::string_view rest = shown; !rest.empty();) {
    width += take_character(rest).width();
  }
  return width;
}

std::size_t width_of(const line& fragments) {
  std::size_t width = 0;
  for (const fragment& each : fragments) {
    width += width_of(each.text);
  }
  return width;
}

line cut(const line& fragments, std::size_t width) {
  if (width_of(fragments) <= width) {
    return fragments;
  }
  line kept;
  std::size_t room = std::max<std::size_t>(width, 1) - 1;
  for (const fragment& each : fragments) {
    const std::string shown = visible(each.text);
    kept.push_back({std::string(start_that_fits(shown, room)), each.look});
    if (kept.back().text.size() < shown.size()) {
      break;
    }
    room -= width_of(shown);
  }
  kept.back().text += "…";
  return kept;
}

std::vector<std::string> wrap(std::string_view text, std::size_t width) {
  constexpr std::size_t widest_character = 2;
  const std::string shown = visible(text);
  std::vector<std::string> pieces;
  std::string_view rest = shown;
  do {
    std::size_t size = start_that_fits(rest, std::max(width, widest_character)).size();
    const std::size_t space = rest.rfind(' ', size);
    const bool breaks_at_space = size < rest.size() && space != std::string_view::npos;
    size = breaks_at_space ? space : size;
    pieces.emplace_back(rest.substr(0, size));
    rest.remove_prefix(breaks_at_space ? size + 1 : size);
  } while (!rest.empty());
  return pieces;
}

std::string render(const line& fragments, bool has_color) {
  constexpr std::array codes{0, 1, 2, 32, 33, 31};
  std::string text;
  for (const auto& [content, look] : fragments) {
    text += has_color && look != tone::plain
                ? fmt::format("\x1b[{}m{}\x1b[0m", codes.at(static_cast<std::size_t>(look)),
                              visible(content))
                : visible(content);
  }
  return text;
}

std::string_view last_lines(std::string_view text, std::uint32_t count) {
  std::size_t start = text.size();
  for (; count > 0 && start > 1; --count) {
    start = text.rfind('\n', start - 2) + 1;
  }
  return count > 0 ? text : text.substr(start);
}

} // namespace troupe::tools::shell
