#include "engine/text/jinja/printing.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <utf8proc.h>

#include "engine/text/jinja/operators.hpp"
#include "engine/text/unicode.hpp"

namespace troupe::engine::jinja {
namespace {

std::string number_text(const value& number) {
  if (!number.is_float()) {
    return std::to_string(number.integer());
  }
  std::string text = fmt::format("{}", number.number());
  if (text.find_first_not_of("-0123456789") == std::string::npos) {
    text += ".0";
  }
  return text;
}

bool is_printable(char32_t code) {
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return code == ' ' || (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_SO);
}

/// `escape` gives the escape of a character, or nothing if it needs none. The quote, the backslash
/// and the usual control characters are escaped alike in Python and JSON.
void write_quoted(std::string& out, std::string_view text, char quote, auto escape) {
  std::string quoted(1, quote);
  while (!text.empty()) {
    const unicode::character next = unicode::first_character(text);
    const char byte = text.front();
    if (byte == quote || byte == '\\') {
      quoted += {'\\', byte};
    } else if (const auto usual = std::string_view("\n\r\t").find(byte); usual < 3) {
      quoted += {'\\', "nrt"[usual]};
    } else if (const std::string escaped = escape(std::uint32_t{next.code}); !escaped.empty()) {
      append(quoted, escaped);
    } else {
      quoted += text.substr(0, next.size);
    }
    text.remove_prefix(next.size);
  }
  quoted += quote;
  append(out, quoted);
}

std::string python_escape(std::uint32_t code) {
  if (is_printable(code)) {
    return {};
  }
  if (code < 0x100) {
    return fmt::format("\\x{:02x}", code);
  }
  return code < 0x10000 ? fmt::format("\\u{:04x}", code) : fmt::format("\\U{:08x}", code);
}

std::string json_escape(std::uint32_t code, bool ensure_ascii) {
  if (code == '\b' || code == '\f') {
    return code == '\b' ? "\\b" : "\\f";
  }
  if (code >= ' ' && (code < 0x7F || !ensure_ascii)) {
    return {};
  }
  if (code < 0x10000) {
    return fmt::format("\\u{:04x}", code);
  }
  const std::uint32_t above = code - 0x10000;
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + (above >> 10U), 0xDC00 + (above & 0x3FFU));
}

void write_repr(std::string& out, const value& source) {
  if (source.is_string()) {
    const std::string& text = source.text();
    const auto has = [&](char quote) { return text.find(quote) != std::string::npos; };
    write_quoted(out, text, has('\'') && !has('"') ? '"' : '\'', python_escape);
  } else if (source.is_list()) {
    const bool is_tuple = source.kind() == list_kind::tuple;
    append(out, is_tuple ? "(" : "[");
    for (const value& item : source.items()) {
      append(out, &item == source.items().data() ? "" : ", ");
      write_repr(out, item);
    }
    append(out, is_tuple && source.items().size() == 1 ? "," : "");
    append(out, is_tuple ? ")" : "]");
  } else if (source.is_dict()) {
    append(out, "{");
    for (const auto& field : source.fields()) {
      append(out, &field == source.fields().data() ? "" : ", ");
      write_repr(out, field.first);
      append(out, ": ");
      write_repr(out, field.second);
    }
    append(out, "}");
  } else {
    append(out, source.is_undefined() ? "Undefined" : to_text(source));
  }
}

std::string to_repr(const value& source) {
  std::string text;
  write_repr(text, source);
  return text;
}

struct json_writer {
  const json_style& style;
  std::string out;

  void write(const value& source, std::size_t level) {
    if (source.is_string()) {
      write_string(source.text());
    } else if (source.is_list()) {
      write_each(source.items(), "[]", level, [&](const value& item) { write(item, level + 1); });
    } else if (source.is_dict()) {
      write_object(source.fields(), level);
    } else {
      append(out, scalar(source));
    }
  }

  static std::string scalar(const value& source) {
    if (source.is_none()) {
      return "null";
    }
    if (source.is_boolean()) {
      return source.truth() ? "true" : "false";
    }
    if (!source.is_number()) {
      source.refuse("something that JSON can hold");
    }
    if (std::isinf(source.number())) {
      return source.number() < 0 ? "-Infinity" : "Infinity";
    }
    return std::isnan(source.number()) ? "NaN" : number_text(source);
  }

  void write_string(std::string_view text) {
    write_quoted(out, text, '"',
                 [this](std::uint32_t code) { return json_escape(code, style.ensure_ascii); });
  }

  void write_object(dict fields, std::size_t level) {
    if (style.sort_keys) {
      std::ranges::stable_sort(fields, is_less, &dict::value_type::first);
    }
    write_each(fields, "{}", level, [&](const auto& field) {
      write_string(field.first.is_string() ? field.first.text() : scalar(field.first));
      append(out, style.key_separator);
      write(field.second, level + 1);
    });
  }

  void write_each(const auto& parts, std::string_view brackets, std::size_t level,
                  const auto& write_part) {
    append(out, brackets.substr(0, 1));
    for (const auto& part : parts) {
      append(out, &part == parts.data() ? std::string_view() : style.item_separator);
      start_line(level + 1);
      write_part(part);
    }
    if (!parts.empty()) {
      start_line(level);
    }
    append(out, brackets.substr(1));
  }

  void start_line(std::size_t level) {
    if (style.indent) {
      append(out, "\n");
      for (std::size_t count = 0; count < level; ++count) {
        append(out, *style.indent);
      }
    }
  }
};

/// fmt's specifications are Python's, as far as templates use them.
std::string format_one(const value& item, std::string_view specification) {
  if (specification.empty()) {
    return to_text(item);
  }
  std::size_t digits = 0;
  for (const char each : specification) {
    digits = each >= '0' && each <= '9' ? digits + 1 : 0;
    if (digits > 3) {
      throw error("a format's width and precision may have 3 digits at most");
    }
  }
  const std::string layout = fmt::format("{{:{}}}", specification);
  try {
    if (std::string_view("efgEFG").find(specification.back()) != std::string_view::npos ||
        item.is_float()) {
      return fmt::format(fmt::runtime(layout), item.number());
    }
    return item.is_integer() ? fmt::format(fmt::runtime(layout), item.integer())
                             : fmt::format(fmt::runtime(layout), item.text());
  } catch (const std::runtime_error& cause) {
    throw error(fmt::format("cannot use the format \"{}\": {}", specification, cause.what()));
  }
}

const value& format_argument(const list& given, std::size_t index) {
  if (index >= given.size()) {
    throw error(fmt::format("a format needs more than the {} values given", given.size()));
  }
  return given[index];
}

std::string format_field(std::string_view field, const arguments& given, std::size_t& next_index) {
  const std::string_view name = field.substr(0, field.find(':'));
  const std::string_view specification = field.substr(std::min(field.size(), name.size() + 1));
  if (name.empty()) {
    return format_one(format_argument(given.positional, next_index++), specification);
  }
  if (name.size() == 1 && name[0] >= '0' && name[0] <= '9') {
    return format_one(format_argument(given.positional, name[0] - '0'), specification);
  }
  if (const value* found = find_named(given.named, name)) {
    return format_one(*found, specification);
  }
  throw error(fmt::format("a format has no value for \"{}\"", name));
}

std::string format_conversion(const value& item, std::string_view flags, char kind) {
  const bool to_left = flags.starts_with('-');
  const std::string rest(flags.substr(to_left ? 1 : 0));
  if (kind == 's' || kind == 'r') {
    return format_one(kind == 's' ? to_text(item) : to_repr(item), (to_left ? "<" : ">") + rest);
  }
  return format_one(item, (to_left ? "<" : "") + rest + (kind == 'i' ? 'd' : kind));
}

} // namespace

std::string to_text(const value& source) {
  if (source.is_string()) {
    spend_on_text(source.text().size());
    return source.text();
  }
  if (source.is_absent()) {
    return source.is_none() ? "None" : "";
  }
  if (source.is_boolean()) {
    return source.truth() ? "True" : "False";
  }
  if (source.is_number()) {
    return number_text(source);
  }
  return source.is_object() ? "<object>" : to_repr(source);
}

std::string to_json(const value& source, const json_style& style) {
  json_writer writer{.style = style};
  writer.write(source, 0);
  return std::move(writer.out);
}

std::string format_braces(std::string_view layout, const arguments& given) {
  std::string out;
  std::size_t next_index = 0;
  for (auto brace = layout.find_first_of("{}"); brace != std::string_view::npos;
       brace = layout.find_first_of("{}")) {
    append(out, layout.substr(0, brace));
    layout.remove_prefix(brace);
    if (layout.starts_with("{{") || layout.starts_with("}}")) {
      append(out, layout.substr(0, 1));
      layout.remove_prefix(2);
      continue;
    }
    const std::size_t end = layout.find('}');
    if (end == 0 || end == std::string_view::npos) {
      throw error("a format has a brace without its partner");
    }
    append(out, format_field(layout.substr(1, end - 1), given, next_index));
    layout.remove_prefix(end + 1);
  }
  append(out, layout);
  return out;
}

std::string format_percents(std::string_view layout, const list& given) {
  std::string out;
  std::size_t next_index = 0;
  for (auto sign = layout.find('%'); sign != std::string_view::npos; sign = layout.find('%')) {
    append(out, layout.substr(0, sign));
    layout.remove_prefix(sign + 1);
    const std::size_t end = layout.find_first_not_of("0123456789.+- #");
    if (end == std::string_view::npos) {
      throw error("a format ends inside a conversion");
    }
    append(out, layout[end] == '%' ? "%"
                                   : format_conversion(format_argument(given, next_index++),
                                                       layout.substr(0, end), layout[end]));
    layout.remove_prefix(end + 1);
  }
  append(out, layout);
  return out;
}

} // namespace troupe::engine::jinja
