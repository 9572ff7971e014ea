#include "tools/shell/json_values.hpp"

#include <cmath>
#include <stdexcept>

#include <fmt/core.h>

#include "transport/console/status_line.hpp"

namespace troupe::tools::shell {

json parse_reply(std::string_view body) {
  // Copying and writing a value take stack for each level.
  constexpr int deepest = 64;
  const auto check_depth = [](int depth, json::parse_event_t /*event*/, const json& /*value*/) {
    if (depth > deepest) {
      throw std::runtime_error("the server's reply is nested too deeply");
    }
    return true;
  };
  json value = json::parse(body, check_depth, false);
  if (value.is_discarded()) {
    throw std::runtime_error("the server's reply is not JSON: " + transport::printable(body, 80));
  }
  return value;
}

const json& at(const json& object, std::string_view key) {
  static const json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

std::string text_of(const json& value) {
  if (value.is_string()) {
    return value.get<std::string>();
  }
  return value.is_null() ? "" : json_text(value);
}

std::uint64_t number_at(const json& object, std::string_view key) {
  const json& value = at(object, key);
  return value.is_number_unsigned() ? value.get<std::uint64_t>() : 0;
}

double figure_at(const json& object, std::string_view key) {
  const json& value = at(object, key);
  return value.is_number() ? value.get<double>() : 0;
}

std::string charge_text(const json& object, std::string_view key) {
  const double units = figure_at(object, key);
  return std::abs(units) < 100 ? fmt::format("{:.3g}", units) : fmt::format("{:.0f}", units);
}

std::string json_text(const json& value, int indent) {
  return value.dump(indent, ' ', true, json::error_handler_t::replace);
}

json entries_with(const json& list, std::string_view key, std::string_view text) {
  json entries = json::array();
  for (const json& entry : list) {
    if (text_at(entry, key) == text) {
      entries.push_back(entry);
    }
  }
  return entries;
}

} // namespace troupe::tools::shell
