#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "tools/shell/api_client.hpp"

// Replies are read leniently, so that a shell and a cluster of different releases get along.

namespace troupe::tools::shell {

/// Throws `std::runtime_error`.
json parse_reply(std::string_view body);

/// Null unless `object` is an object with that key.
const json& at(const json& object, std::string_view key);

/// A string as it is, nothing for null, and JSON for the rest.
std::string text_of(const json& value);
inline std::string text_at(const json& object, std::string_view key) {
  return text_of(at(object, key));
}

/// 0 unless it is a whole number.
std::uint64_t number_at(const json& object, std::string_view key);
/// 0 unless it is a number of any kind.
double figure_at(const json& object, std::string_view key);

/// In model units. A tiny model's request costs a thousandth of a unit, and a month's usage
/// millions.
std::string charge_text(const json& object, std::string_view key);

/// In ASCII, and so without a character that a terminal obeys. One line unless `indent` is given.
std::string json_text(const json& value, int indent = -1);

/// The entries of a list with that text at `key`.
json entries_with(const json& list, std::string_view key, std::string_view text);

} // namespace troupe::tools::shell
