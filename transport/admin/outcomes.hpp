#pragma once

#include <optional>
#include <string>

#include "cluster/types/admin_outcome.hpp"
#include "transport/http/message.hpp"

namespace troupe::transport::admin {

/// A key or token that is shown in one reply and never again.
struct new_secret {
  std::string field;
  std::string value;
};

/// For an outcome without a fault.
std::string encode_outcome(const cluster::admin_outcome& outcome,
                           const std::optional<new_secret>& secret);

std::string encode_logs(const std::string& replica, const std::string& node,
                        const std::string& text);

http::response fault_response(cluster::admin_fault fault, const std::string& message);

} // namespace troupe::transport::admin
