#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// For this folder's sources only.

namespace troupe::transport::admin {

using name_list = std::initializer_list<std::string_view>;

/// Throws `engine::request_error` unless the route takes a `kind` of that name, such as a field.
void check_known(std::string_view kind, std::string_view name, name_list known);

/// Leaves out empty parts.
std::vector<std::string_view> split_at(char separator, std::string_view text);

/// Names and values, decoded and in the order given. Throws as `check_known` does.
std::vector<std::pair<std::string, std::string>> split_query(std::string_view query,
                                                             name_list known);

} // namespace troupe::transport::admin
