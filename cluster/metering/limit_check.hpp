#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cluster/metering/lease_book.hpp"
#include "engine/types/request_error.hpp"

namespace troupe::cluster {

struct limit_reading {
  allowance_kind kind = allowance_kind::requests;
  double per_minute = 0;
  double remaining = 0;
  /// Until all of it is there again.
  duration reset{};
};

/// `needs` has an amount for each `allowance_kind`. The refusal is that of the limit that takes
/// longest to have room.
std::optional<engine::request_error> check_limits(lease_book& leases, const std::string& tenant,
                                                  std::span<const double> needs, time_point now);

/// One for each limit that the tenant has.
std::vector<limit_reading> read_limits(lease_book& leases, const std::string& tenant,
                                       time_point now);

} // namespace troupe::cluster
