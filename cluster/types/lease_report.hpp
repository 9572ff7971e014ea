#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace troupe::cluster {

enum class allowance_kind : std::uint8_t { requests, tokens, model_units, provisioned };

/// Names one of a tenant's limits, or its provisioned rate on one endpoint.
struct allowance_id {
  std::string tenant;
  allowance_kind kind = allowance_kind::requests;
  /// Empty for a limit.
  std::string endpoint;

  auto operator<=>(const allowance_id&) const = default;
};

struct allowance_use {
  allowance_id id;
  /// What the sender has spent and time has not yet made up for.
  double used = 0;
};

/// Names one report of one run of a node.
struct report_stamp {
  std::uint64_t incarnation = 0;
  /// Of the sender's steady clock. It rises with each report.
  std::int64_t nanoseconds = 0;
};

/// From one ingress to another. It holds no deltas, so any may be lost.
struct lease_report {
  report_stamp stamp;
  /// The latest that the sender has had from the receiver.
  report_stamp heard;
  bool wants_answer = false;
  /// At least all that have changed since the last report that the receiver is known to have had.
  std::vector<allowance_use> uses;
};

} // namespace troupe::cluster
