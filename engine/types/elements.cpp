#include "engine/types/elements.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <vector>

#include "engine/types/invariant.hpp"

namespace troupe::engine {
namespace {

struct element_facts {
  std::string_view name;
  std::size_t bytes;
};

/// In the order of `element_type`.
constexpr std::array<element_facts, 16> element_table{{
    {"boolean", 1},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"uint8", 1},
    {"uint16", 2},
    {"uint32", 4},
    {"uint64", 8},
    {"float16", 2},
    {"float32", 4},
    {"float64", 8},
    {"text", 0},
    {"bytes", 0},
    {"datetime", 0},
    {"json", 0},
}};
static_assert(element_table.size() == static_cast<std::size_t>(element_type::json) + 1);

constexpr unsigned half_sign = 0x8000;
constexpr unsigned half_infinity = 0x7C00;
constexpr unsigned half_nan = 0x7E00;
constexpr int half_fraction_bits = 10;
constexpr int half_least_exponent = -14;

} // namespace

std::size_t element_bytes(element_type type) {
  return element_table.at(static_cast<std::size_t>(type)).bytes;
}

std::string_view name_of(element_type type) {
  return element_table.at(static_cast<std::size_t>(type)).name;
}

std::optional<element_type> element_type_named(std::string_view name) {
  const auto* found = std::ranges::find(element_table, name, &element_facts::name);
  if (found == element_table.end()) {
    return std::nullopt;
  }
  return static_cast<element_type>(found - element_table.begin());
}

bool is_integer(element_type type) {
  return type >= element_type::int8 && type <= element_type::uint64;
}

bool is_floating(element_type type) {
  return type >= element_type::float16 && type <= element_type::float64;
}

std::optional<std::uint64_t> element_count(std::span<const std::uint64_t> shape) {
  std::uint64_t count = 1;
  for (const std::uint64_t size : shape) {
    if (__builtin_mul_overflow(count, size, &count)) {
      return std::nullopt;
    }
  }
  return count;
}

std::size_t content_bytes(std::span<const tensor> tensors) {
  std::size_t bytes = 0;
  for (const tensor& data : tensors) {
    bytes += data.numbers.size();
    for (const std::string& element : data.strings) {
      bytes += element.size();
    }
  }
  return bytes;
}

bool is_well_formed(const tensor& data) {
  const std::optional<std::uint64_t> count = element_count(data.shape);
  if (!count || data.type > element_type::json) {
    return false;
  }
  // As text, even a tensor without elements has a pair of brackets for each of its empty rows.
  constexpr std::uint64_t most_empty_rows = std::uint64_t{1} << 24U;
  const auto empty = std::ranges::find(data.shape, 0U);
  if (empty != data.shape.end() && element_count({data.shape.begin(), empty}) > most_empty_rows) {
    return false;
  }
  const std::size_t bytes = element_bytes(data.type);
  const bool is_full = bytes == 0 ? data.numbers.empty() && data.strings.size() == *count
                                  : data.strings.empty() && data.numbers.size() % bytes == 0 &&
                                        data.numbers.size() / bytes == *count;
  return is_full && (data.gaps.empty() || data.gaps.back() < *count) &&
         std::ranges::adjacent_find(data.gaps, std::greater_equal{}) == data.gaps.end();
}

bool fits(std::span<const std::uint64_t> shape, const shape_spec& wanted) {
  return std::ranges::equal(shape, wanted, [](std::uint64_t size, const auto& wanted_size) {
    return size == wanted_size.value_or(size);
  });
}

std::string shape_text(std::span<const std::uint64_t> shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

std::string shape_text(const shape_spec& shape) {
  std::vector<std::string> sizes;
  for (const std::optional<std::uint64_t>& size : shape) {
    sizes.push_back(size ? std::to_string(*size) : "-1");
  }
  return fmt::format("[{}]", fmt::join(sizes, ", "));
}

std::uint16_t half_bits(double value) {
  if (std::isnan(value)) {
    return half_nan;
  }
  const unsigned sign = std::signbit(value) ? half_sign : 0;
  const double size = std::min(std::abs(value), 0x1p16);
  const int exponent = std::max(std::ilogb(size), half_least_exponent);
  // The leading bit of a normal number, and any carry from rounding, spill into the exponent.
  const auto steps =
      static_cast<unsigned>(std::nearbyint(std::ldexp(size, half_fraction_bits - exponent)));
  return sign | (((exponent - half_least_exponent) << half_fraction_bits) + steps);
}

float half_value(std::uint16_t bits) {
  const unsigned size = bits & ~half_sign;
  const float sign = (bits & half_sign) != 0 ? -1 : 1;
  if (size >= half_infinity) {
    return size == half_infinity ? sign * std::numeric_limits<float>::infinity()
                                 : std::numeric_limits<float>::quiet_NaN();
  }
  const int octave = std::max(static_cast<int>(size >> half_fraction_bits) - 1, 0);
  const auto steps = static_cast<float>(size - (octave << half_fraction_bits));
  return sign * std::ldexp(steps, octave + half_least_exponent - half_fraction_bits);
}

double real_at(const tensor& from, std::size_t position) {
  switch (from.type) {
    case element_type::boolean:
    case element_type::uint8:
      return number_at<std::uint8_t>(from, position);
    case element_type::int8:
      return number_at<std::int8_t>(from, position);
    case element_type::int16:
      return number_at<std::int16_t>(from, position);
    case element_type::int32:
      return number_at<std::int32_t>(from, position);
    case element_type::int64:
      return static_cast<double>(number_at<std::int64_t>(from, position));
    case element_type::uint16:
      return number_at<std::uint16_t>(from, position);
    case element_type::uint32:
      return number_at<std::uint32_t>(from, position);
    case element_type::uint64:
      return static_cast<double>(number_at<std::uint64_t>(from, position));
    case element_type::float16:
      return half_value(number_at<std::uint16_t>(from, position));
    case element_type::float32:
      return number_at<float>(from, position);
    default:
      invariant(from.type == element_type::float64, "only numbers are read as numbers");
      return number_at<double>(from, position);
  }
}

} // namespace troupe::engine
