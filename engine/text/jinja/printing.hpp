#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/text/jinja/value.hpp"

namespace troupe::engine::jinja {

/// Python's `str`. Undefined is empty.
std::string to_text(const value& source);

/// The options of Python's `json.dumps`.
struct json_style {
  bool ensure_ascii = false;
  std::optional<std::string> indent;
  std::string item_separator = ", ";
  std::string key_separator = ": ";
  bool sort_keys = false;
};

std::string to_json(const value& source, const json_style& style);

/// Python's `layout.format(...)` and `layout % ...`.
std::string format_braces(std::string_view layout, const arguments& given);
std::string format_percents(std::string_view layout, const list& given);

} // namespace troupe::engine::jinja
