#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace troupe::transport::tensors {

/// Settles numerals such as `1.234` and `1,234`, which mean one thing with a decimal point and
/// another with a decimal comma.
enum class decimal_mark : std::uint8_t {
  /// Nothing suggests a decimal comma: `1.234` is a fraction, but `1,234` is in doubt.
  presumed_point,
  point,
  comma,
  /// Both are in doubt.
  unknown,
};

/// A numeral as `std::from_chars` takes it, under each mark with which it is one.
struct numeral_readings {
  std::optional<std::string> with_point;
  std::optional<std::string> with_comma;

  [[nodiscard]] bool is_numeral() const { return with_point || with_comma; }
};

/// Takes a sign, thousands separators and an exponent.
numeral_readings readings_of(std::string_view text);

/// Absent if `text` is no numeral, or one that is in doubt.
std::optional<std::string> plain_numeral(std::string_view text, decimal_mark mark);

bool is_json_number(std::string_view text);

struct whole_number {
  std::uint64_t size = 0;
  bool is_negative = false;
};

/// Reads a plain numeral exactly, `12.0` and `1.2e1` too. Absent if it has a fraction, or its size
/// does not fit 64 bits.
std::optional<whole_number> whole_number_of(std::string_view numeral);

/// Absent if it is too large. One that is too small is 0.
std::optional<double> real_number_of(std::string_view numeral);

} // namespace troupe::transport::tensors
