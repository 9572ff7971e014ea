#pragma once

#include <set>
#include <string>

namespace troupe::transport::kv {

/// Those that a worker at `host` could use, by UCX's names. It starts UCX for a moment, and throws
/// `std::runtime_error` if it cannot.
std::set<std::string> ucx_transports(const std::string& host);

} // namespace troupe::transport::kv
