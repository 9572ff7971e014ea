#include "transport/tensors/cells.hpp"

#include <cmath>
#include <limits>

#include "engine/types/elements.hpp"
#include "transport/http/message.hpp"
#include "transport/json/json_text.hpp"
#include "transport/tensors/base64.hpp"
#include "transport/tensors/datetimes.hpp"
#include "transport/tensors/json_tree.hpp"
#include "transport/tensors/python_json.hpp"
#include "transport/tensors/refusal.hpp"
#include "transport/tensors/words.hpp"

namespace troupe::transport::tensors {
namespace {

using engine::element_type;
using engine::tensor;
/// What follows the value in a message. Absent if all is well.
using complaint = std::optional<std::string>;

bool is_missing(const value& cell, element_type type) {
  if (cell.kind() == value_kind::string || cell.kind() == value_kind::field) {
    // In a column of text, NA may be Namibia.
    const bool has_marks = engine::element_bytes(type) != 0 || type == element_type::datetime;
    return has_marks && is_gap_mark(trimmed(cell.text()));
  }
  return cell.is_null() || (cell.text() == "NaN" && !engine::is_floating(type));
}

complaint store_real(tensor& to, double number) {
  double stored = number;
  if (to.type == element_type::float64) {
    engine::append_number(to, number);
  } else if (to.type == element_type::float32) {
    engine::append_number(to, static_cast<float>(number));
    stored = static_cast<float>(number);
  } else {
    engine::append_number(to, engine::half_bits(number));
    stored = engine::half_value(engine::half_bits(number));
  }
  if (std::isinf(stored) && !std::isinf(number)) {
    return fmt::format("is too large for {}", engine::name_of(to.type));
  }
  return std::nullopt;
}

complaint store_integer(tensor& to, std::string_view numeral) {
  const std::size_t bytes = engine::element_bytes(to.type);
  const bool is_signed = to.type <= element_type::int64;
  const std::uint64_t highest = ~std::uint64_t{0} >> (64 - 8 * bytes + (is_signed ? 1 : 0));
  const std::uint64_t deepest = is_signed ? highest + 1 : 0;
  const std::optional<whole_number> number = whole_number_of(numeral);
  if (!number || number->size > (number->is_negative ? deepest : highest)) {
    return fmt::format("is not a whole number from {}{} to {}, as {} must be", is_signed ? "-" : "",
                       deepest, highest, engine::name_of(to.type));
  }
  const std::uint64_t bits = number->is_negative ? 0 - number->size : number->size;
  to.numbers.append(reinterpret_cast<const char*>(&bits), bytes);
  return std::nullopt;
}

complaint store_numeral(tensor& to, std::string_view numeral) {
  if (engine::is_integer(to.type)) {
    return store_integer(to, numeral);
  }
  const std::optional<double> number = real_number_of(numeral);
  if (to.type != element_type::boolean) {
    return number ? store_real(to, *number) : "is too large for float64";
  }
  if (number != 0 && number != 1) {
    return "is neither true nor false";
  }
  engine::append_number(to, number == 1);
  return std::nullopt;
}

/// A spreadsheet saves an integer of twelve digits or more as it shows it: 1.23457E+11.
bool is_spreadsheet_rounding(std::string_view numeral) {
  constexpr std::size_t longest = std::string_view("-1.23457E+11").size();
  return numeral.size() <= longest && numeral.find("E+") != std::string_view::npos &&
         std::abs(real_number_of(numeral).value_or(0)) >= 1e11;
}

complaint store_written_number(tensor& to, std::string_view text, decimal_mark mark) {
  // Among whole numbers, 12.000 is likelier to have a thousands separator than three decimals.
  if (mark == decimal_mark::presumed_point && engine::is_integer(to.type)) {
    mark = decimal_mark::unknown;
  }
  if (const std::optional<std::string> numeral = plain_numeral(text, mark)) {
    if (engine::is_integer(to.type) && is_spreadsheet_rounding(*numeral)) {
      return "has lost digits to a spreadsheet's rounding; format the column as a number without "
             "decimals, and save it again";
    }
    return store_numeral(to, *numeral);
  }
  if (const std::optional<bool> truth = truth_of(text)) {
    return store_numeral(to, *truth ? "1" : "0");
  }
  if (to.type == element_type::boolean) {
    const bool is_yes = http::equals_ignoring_case(text, "yes");
    return is_yes || http::equals_ignoring_case(text, "no") ? store_numeral(to, is_yes ? "1" : "0")
                                                            : "is neither true nor false";
  }
  if (const auto infinity = infinity_of(text); infinity && engine::is_floating(to.type)) {
    return store_real(to, *infinity);
  }
  if (const numeral_readings both = readings_of(text); both.is_numeral()) {
    return fmt::format(
        "may mean {} or {}, and no other number settles it; leave out thousands "
        "separators, or add a 0 to the decimals",
        *both.with_point, *both.with_comma);
  }
  return "is not a number; send digits without a unit, or nothing for a missing value";
}

complaint store_json(tensor& to, const value& cell) {
  std::string& text = to.strings.emplace_back();
  if (cell.kind() != value_kind::field || cell.text().find_first_of("[{") != 0) {
    append_value(text, cell);
    return std::nullopt;
  }
  try {
    append_value(text, json_tree(std::string(cell.text())).root());
    return std::nullopt;
  } catch (const engine::request_error&) {
    return "is not a JSON list or object";
  }
}

complaint store_string(tensor& to, std::optional<std::string> text, std::string_view otherwise) {
  if (!text) {
    return std::string(otherwise);
  }
  to.strings.push_back(std::move(*text));
  return std::nullopt;
}

complaint store(tensor& to, const value& cell, const cell_rules& rules) {
  if (to.type == element_type::json) {
    return store_json(to, cell);
  }
  if (!cell.is_scalar()) {
    return fmt::format("is not a single {} value", engine::name_of(to.type));
  }
  const std::string_view text = cell.text();
  switch (to.type) {
    case element_type::text:
      if (cell.kind() == value_kind::field && !json::is_utf8(text)) {
        return "is not UTF-8 text";
      }
      return store_string(to, std::string(text), "");
    case element_type::bytes:
      return store_string(to, rules.has_base64 ? from_base64(text) : std::string(text),
                          "is not base64");
    case element_type::datetime:
      return store_string(to, iso_datetime(trimmed(text)),
                          "is not a date in ISO 8601; write 2024-01-31 or 2024-01-31T09:30:00");
    default:
      return cell.kind() == value_kind::number
                 ? store_numeral(to, text)
                 : store_written_number(to, trimmed(text), rules.mark);
  }
}

} // namespace

std::optional<std::string> append_cell(tensor& to, const value& cell, const cell_rules& rules) {
  if (!is_missing(cell, to.type)) {
    if (const complaint fault = store(to, cell, rules)) {
      return fmt::format("{} {}", shown(cell), *fault);
    }
    return std::nullopt;
  }
  const std::size_t bytes = engine::element_bytes(to.type);
  if (rules.may_have_gaps) {
    to.gaps.push_back(bytes == 0 ? to.strings.size() : to.numbers.size() / bytes);
  }
  if (engine::is_floating(to.type)) {
    return store_real(to, std::numeric_limits<double>::quiet_NaN());
  }
  if (!rules.may_have_gaps) {
    return fmt::format("the value is missing, but the model requires one of type {}",
                       engine::name_of(to.type));
  }
  if (bytes == 0) {
    to.strings.emplace_back();
  }
  to.numbers.append(bytes, '\0');
  return std::nullopt;
}

} // namespace troupe::transport::tensors
