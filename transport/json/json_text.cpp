#include "transport/json/json_text.hpp"

#include <fmt/core.h>
#include <utf8proc.h>

#include <cstddef>
#include <optional>

namespace troupe::transport::json {
namespace {

constexpr std::size_t excerpt_bytes = 80;

struct character {
  std::size_t size = 0;
  utf8proc_int32_t code_point = 0;
};

std::optional<character> first_character(std::string_view text) {
  character first;
  const utf8proc_ssize_t size =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                       static_cast<utf8proc_ssize_t>(text.size()), &first.code_point);
  if (size <= 0) {
    return std::nullopt;
  }
  first.size = static_cast<std::size_t>(size);
  return first;
}

/// JSON allows the last three, but clients that split a stream into lines would split at them.
bool needs_escape(utf8proc_int32_t code_point) {
  return code_point < 0x20 || code_point == 0x85 || code_point == 0x2028 || code_point == 0x2029;
}

} // namespace

void append_quoted(std::string& out, std::string_view text) {
  out += '"';
  while (!text.empty()) {
    const std::optional<character> next = first_character(text);
    if (!next) {
      out += "\\ufffd";
    } else if (next->code_point == '"' || next->code_point == '\\') {
      out += '\\';
      out += text.front();
    } else if (next->code_point == '\n') {
      out += "\\n";
    } else if (needs_escape(next->code_point)) {
      out += fmt::format("\\u{:04x}", next->code_point);
    } else {
      out += text.substr(0, next->size);
    }
    text.remove_prefix(next ? next->size : 1);
  }
  out += '"';
}

std::string quote(std::string_view text) {
  std::string out;
  append_quoted(out, text);
  return out;
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const std::optional<character> next = first_character(text);
    if (!next) {
      return false;
    }
    text.remove_prefix(next->size);
  }
  return true;
}

void append_separator(std::string& out) {
  if (!out.empty() && out.back() != '[' && out.back() != '{') {
    out += ',';
  }
}

std::string excerpt(std::string_view text) {
  if (text.size() <= excerpt_bytes) {
    return std::string(text);
  }
  std::size_t end = excerpt_bytes;
  while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xC0U) == 0x80U) {
    --end;
  }
  return std::string(text.substr(0, end)) + "...";
}

} // namespace troupe::transport::json
