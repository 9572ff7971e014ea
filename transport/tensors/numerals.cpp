#include "transport/tensors/numerals.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>

namespace troupe::transport::tensors {
namespace {

constexpr std::size_t group_digits = 3;

bool take(std::string_view& text, std::string_view start) {
  const bool is_there = text.starts_with(start);
  text.remove_prefix(is_there ? start.size() : 0);
  return is_there;
}

std::string_view take_digits(std::string_view& text) {
  std::size_t count = 0;
  while (count < text.size() && text[count] >= '0' && text[count] <= '9') {
    ++count;
  }
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

bool is_exponent_or_nothing(std::string_view text) {
  if (!take(text, "e") && !take(text, "E")) {
    return text.empty();
  }
  if (!take(text, "-")) {
    take(text, "+");
  }
  return !take_digits(text).empty() && text.empty();
}

/// Appends the groups of thousands that `text` starts with. Returns whether all have three digits.
bool take_groups(std::string_view& text, std::string_view other_mark, std::string& plain) {
  const std::array<std::string_view, 6> separators{other_mark, " ", "\u00A0",
                                                   "\u202F",   "'", "\u2019"};
  for (const std::string_view separator : separators) {
    if (!text.starts_with(separator)) {
      continue;
    }
    while (take(text, separator)) {
      const std::string_view group = take_digits(text);
      if (group.size() != group_digits) {
        return false;
      }
      plain += group;
    }
    break;
  }
  return true;
}

std::optional<std::string> reading_with(std::string_view text, std::string_view mark,
                                        std::string_view other_mark) {
  std::string plain;
  if (take(text, "-") || take(text, "\u2212")) {
    plain = "-";
  } else {
    take(text, "+");
  }
  const std::string_view lead = take_digits(text);
  plain += lead;
  // Nobody groups thousands before an exponent.
  const bool may_have_groups = !lead.empty() && lead.size() <= group_digits && lead[0] != '0' &&
                               text.find_first_of("eE") == std::string_view::npos;
  if (may_have_groups && !take_groups(text, other_mark, plain)) {
    return std::nullopt;
  }
  const std::string_view fraction = take(text, mark) ? take_digits(text) : "";
  if ((lead.empty() && fraction.empty()) || !is_exponent_or_nothing(text)) {
    return std::nullopt;
  }
  plain += fraction.empty() ? "" : ".";
  return plain.append(fraction).append(text);
}

/// Makes `number` ten times as large, and adds `digit`. Returns whether that fits.
bool shift_in(std::uint64_t& number, char digit) {
  return !__builtin_mul_overflow(number, 10U, &number) &&
         !__builtin_add_overflow(number, digit - '0', &number);
}

} // namespace

numeral_readings readings_of(std::string_view text) {
  return {.with_point = reading_with(text, ".", ","), .with_comma = reading_with(text, ",", ".")};
}

std::optional<std::string> plain_numeral(std::string_view text, decimal_mark mark) {
  auto [with_point, with_comma] = readings_of(text);
  if (!with_point) {
    return with_comma;
  }
  if (!with_comma || with_point == with_comma || mark == decimal_mark::point ||
      (mark == decimal_mark::presumed_point && text.find(',') == std::string_view::npos)) {
    return with_point;
  }
  return mark == decimal_mark::comma ? with_comma : std::nullopt;
}

bool is_json_number(std::string_view text) {
  take(text, "-");
  const std::string_view lead = take_digits(text);
  if (lead.empty() || (lead[0] == '0' && lead.size() > 1)) {
    return false;
  }
  if (take(text, ".") && take_digits(text).empty()) {
    return false;
  }
  return is_exponent_or_nothing(text);
}

std::optional<whole_number> whole_number_of(std::string_view numeral) {
  whole_number number{.is_negative = take(numeral, "-")};
  const std::string_view lead = take_digits(numeral);
  const std::string_view fraction = take(numeral, ".") ? take_digits(numeral) : "";
  std::int16_t exponent = 0;
  if (take(numeral, "e") || take(numeral, "E")) {
    take(numeral, "+");
    if (std::from_chars(numeral.begin(), numeral.end(), exponent).ec != std::errc{}) {
      return std::nullopt;
    }
  } else if (!numeral.empty()) {
    return std::nullopt;
  }

  std::int64_t whole_digits = std::ssize(lead) + exponent;
  for (const std::string_view digits : {lead, fraction}) {
    for (const char digit : digits) {
      const bool is_kept = whole_digits-- > 0 ? shift_in(number.size, digit) : digit == '0';
      if (!is_kept) {
        return std::nullopt;
      }
    }
  }
  for (; whole_digits > 0 && number.size != 0; --whole_digits) {
    if (!shift_in(number.size, '0')) {
      return std::nullopt;
    }
  }
  number.is_negative = number.is_negative && number.size != 0;
  return number;
}

std::optional<double> real_number_of(std::string_view numeral) {
  double number = 0;
  if (std::from_chars(numeral.begin(), numeral.end(), number).ec == std::errc{}) {
    return number;
  }
  // `from_chars` does not say at which end of the range it has failed.
  number = std::strtod(std::string(numeral).c_str(), nullptr);
  return std::isinf(number) ? std::nullopt : std::optional(number);
}

} // namespace troupe::transport::tensors
