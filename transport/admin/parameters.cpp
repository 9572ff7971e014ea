#include "transport/admin/parameters.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "engine/types/request_error.hpp"
#include "transport/http/message.hpp"
#include "transport/json/json_text.hpp"

namespace troupe::transport::admin {

void check_known(std::string_view kind, std::string_view name, name_list known) {
  if (std::ranges::count(known, name) == 0) {
    const std::string shown = json::excerpt(name);
    const std::string takes = known.size() == 0 ? "none" : fmt::to_string(fmt::join(known, ", "));
    throw engine::request_error(
        engine::request_fault::invalid, shown,
        fmt::format("'{}' is not a {} of this route; it takes {}.", shown, kind, takes));
  }
}

std::vector<std::string_view> split_at(char separator, std::string_view text) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    if (!part.empty()) {
      parts.push_back(part);
    }
  }
  return parts;
}

std::vector<std::pair<std::string, std::string>> split_query(std::string_view query,
                                                             name_list known) {
  std::string spaced(query);
  std::ranges::replace(spaced, '+', ' ');
  std::vector<std::pair<std::string, std::string>> parameters;
  for (const std::string_view pair : split_at('&', spaced)) {
    const std::size_t equals = std::min(pair.find('='), pair.size());
    const std::string name = http::percent_decoded(pair.substr(0, equals));
    check_known("query parameter", name, known);
    parameters.emplace_back(name,
                            http::percent_decoded(pair.substr(std::min(equals + 1, pair.size()))));
  }
  return parameters;
}

} // namespace troupe::transport::admin
