#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace troupe::config {

/// A piece of TOML or JSON, so that one set of rules reads both.
struct value {
  enum class kind : std::uint8_t { string, integer, real, boolean, date, null, list, table };

  /// No setting is nested this deep, so a reader may leave out what lies further down.
  static constexpr int max_depth = 8;

  kind type = kind::table;
  /// Of a string, a number or a boolean.
  std::string text;
  /// Of a list or a table.
  std::vector<value> items;
  /// What its table calls it.
  std::string key;
  /// From 1, or 0 if it has no place in a file.
  std::uint32_t line = 0;
};

} // namespace troupe::config
