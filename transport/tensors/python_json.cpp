#include "transport/tensors/python_json.hpp"

#include <fmt/compile.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

#include "engine/types/elements.hpp"
#include "transport/tensors/base64.hpp"

namespace troupe::transport::tensors {
namespace {

using engine::element_type;

/// The shortest digits that read back as the same number.
template <class Number>
void append_digits(std::string& out, Number number) {
  std::array<char, 32> digits{};
  out.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), number));
}

void append_escaped(std::string& out, utf8proc_int32_t code_point) {
  constexpr std::string_view special = "\"\\\b\f\n\r\t";
  constexpr std::string_view letters = "\"\\bfnrt";
  if (code_point > 0xFFFF) {
    append_escaped(out, 0xD800 + ((code_point - 0x10000) >> 10));
    append_escaped(out, 0xDC00 + (code_point & 0x3FF));
  } else if (const auto* found = std::ranges::find(special, code_point); found != special.end()) {
    out += '\\';
    out += letters[found - special.begin()];
  } else if (code_point < ' ' || code_point > '~') {
    out += fmt::format("\\u{:04x}", code_point);
  } else {
    out += static_cast<char>(code_point);
  }
}

void append_base64_lines(std::string& out, std::string_view bytes) {
  constexpr std::size_t line_bytes = 57;
  out += '"';
  for (std::size_t start = 0; start < bytes.size(); start += line_bytes) {
    append_base64(out, bytes.substr(start, line_bytes));
    out += "\\n";
  }
  out += '"';
}

void append_block(std::string& out, const engine::tensor& data,
                  std::span<const std::uint64_t> shape, std::size_t& position) {
  if (shape.empty()) {
    append_element(out, data, position++);
    return;
  }
  out += '[';
  for (std::uint64_t index = 0; index < shape.front(); ++index) {
    out += index == 0 ? "" : ", ";
    append_block(out, data, shape.subspan(1), position);
  }
  out += ']';
}

} // namespace

void append_real(std::string& out, double number) {
  if (std::isnan(number)) {
    out += "NaN";
  } else if (std::isinf(number)) {
    out += number < 0 ? "-Infinity" : "Infinity";
  } else {
    const std::size_t start = out.size();
    append_digits(out, number);
    out += out.find_first_of(".e", start) == std::string::npos ? ".0" : "";
  }
}

void append_ascii_string(std::string& out, std::string_view text) {
  out += '"';
  while (!text.empty()) {
    utf8proc_int32_t code_point = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(
        reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code_point);
    append_escaped(out, size > 0 ? code_point : 0xFFFD);
    text.remove_prefix(size > 0 ? size : 1);
  }
  out += '"';
}

void append_value(std::string& out, const value& data) {
  std::string_view separator;
  switch (data.kind()) {
    case value_kind::null:
      out += "null";
      break;
    case value_kind::boolean:
    case value_kind::number:
      out += data.text();
      break;
    case value_kind::string:
    case value_kind::field:
      append_ascii_string(out, data.text());
      break;
    case value_kind::array:
      out += '[';
      for (const value& item : data.items()) {
        out += std::exchange(separator, ", ");
        append_value(out, item);
      }
      out += ']';
      break;
    case value_kind::object:
      out += '{';
      for (const auto& [name, content] : data.members()) {
        out += std::exchange(separator, ", ");
        append_ascii_string(out, name);
        out += ": ";
        append_value(out, content);
      }
      out += '}';
      break;
  }
}

void append_element(std::string& out, const engine::tensor& data, std::size_t position) {
  if (std::ranges::binary_search(data.gaps, position)) {
    out += "null";
    return;
  }
  switch (data.type) {
    case element_type::boolean:
      out += data.numbers[position] != 0 ? "true" : "false";
      break;
    case element_type::int64:
      append_digits(out, engine::number_at<std::int64_t>(data, position));
      break;
    case element_type::uint64:
      append_digits(out, engine::number_at<std::uint64_t>(data, position));
      break;
    case element_type::float16:
    case element_type::float32:
    case element_type::float64:
      append_real(out, engine::real_at(data, position));
      break;
    case element_type::text:
    case element_type::datetime:
      append_ascii_string(out, data.strings[position]);
      break;
    case element_type::bytes:
      append_base64_lines(out, data.strings[position]);
      break;
    case element_type::json:
      out += data.strings[position];
      break;
    default:
      append_digits(out, static_cast<std::int64_t>(engine::real_at(data, position)));
  }
}

void append_tensor(std::string& out, const engine::tensor& data) {
  std::size_t position = 0;
  append_block(out, data, data.shape, position);
}

void append_row(std::string& out, const engine::tensor& data, std::size_t row) {
  const auto shape = std::span(data.shape).subspan(1);
  std::size_t position = row * engine::element_count(shape).value_or(0);
  append_block(out, data, shape, position);
}

} // namespace troupe::transport::tensors
