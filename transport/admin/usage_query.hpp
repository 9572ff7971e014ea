#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "cluster/types/usage.hpp"

// Each throws `engine::request_error`.

namespace troupe::transport::admin {

/// `now` is since 1970.
cluster::usage_query decode_usage_query(std::string_view query, std::chrono::milliseconds now);

/// For an id that does not fit in a path.
std::string decode_request_query(std::string_view query);

} // namespace troupe::transport::admin
