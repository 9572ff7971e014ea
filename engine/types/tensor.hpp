#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace troupe::engine {

enum class element_type : std::uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  float32,
  float64,
  // The elements of the rest differ in length.
  /// UTF-8.
  text,
  bytes,
  /// ISO 8601.
  datetime,
  /// Any JSON value: an array, an object, or a cell that no signature gives a type.
  json,
};

/// An array whose first dimension counts rows. A table's column is one of a single dimension.
struct tensor {
  /// Empty if it is known by its position.
  std::string name;
  element_type type = element_type::float32;
  std::vector<std::uint64_t> shape;
  /// Elements of one length: little-endian, the last dimension changing fastest.
  std::string numbers;
  /// Elements of any length, in that order.
  std::vector<std::string> strings;
  /// The positions of elements that have no value, rising. What they hold means nothing.
  std::vector<std::uint64_t> gaps;

  bool operator==(const tensor&) const = default;
};

} // namespace troupe::engine
