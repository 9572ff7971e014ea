#pragma once

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

// For this folder's sources only.

namespace troupe::transport::admin {

using nlohmann::ordered_json;

template <class Value>
ordered_json or_null(const std::optional<Value>& value) {
  return value ? ordered_json(*value) : ordered_json();
}

inline ordered_json or_null(const std::string& text) {
  return text.empty() ? ordered_json() : ordered_json(text);
}

/// An error or a log may hold bytes that are not UTF-8.
inline std::string to_text(const ordered_json& value) {
  return value.dump(-1, ' ', false, ordered_json::error_handler_t::replace);
}

template <class List, class Describe>
std::string array_of(const List& list, const Describe& describe) {
  ordered_json all = ordered_json::array();
  for (const auto& each : list) {
    all.push_back(describe(each));
  }
  return to_text(all);
}

} // namespace troupe::transport::admin
