#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/types/ids.hpp"
#include "cluster/types/model_units.hpp"
#include "cluster/types/route_decision.hpp"

namespace troupe::cluster {

enum class request_outcome : std::uint8_t {
  running,
  completed,
  /// Its client left.
  cancelled,
  /// Bad input, or an endpoint that its tenant may not use.
  invalid,
  /// Refused by one of its tenant's limits.
  limited,
  /// Refused for lack of room.
  overloaded,
  failed,
};

constexpr std::string_view to_string(request_outcome outcome) {
  constexpr std::array words{"running", "completed",  "cancelled", "invalid",
                             "limited", "overloaded", "failed"};
  return words.at(static_cast<std::size_t>(outcome));
}

struct attempt_decision {
  std::uint32_t attempt = 0;
  route_decision decision;
};

/// What became of one request, and why. It holds nothing of the prompt, the session or the key.
struct request_record {
  request_id id{};
  /// The `x-request-id` that its client got.
  std::string label;
  /// Of its arrival, since 1970.
  std::chrono::milliseconds unix_time{};
  std::string tenant;
  std::string endpoint;
  bool has_session = false;
  /// What its tenant is guaranteed on the endpoint, and what was left of that when it came.
  double provisioned_units = 0;
  double provisioned_left = 0;
  bool is_guaranteed = false;
  token_work expected;
  work_cost expected_price;
  token_work used;
  work_cost charge;
  /// The part of `used` that is not in `charge`, since the endpoint had no prices yet.
  token_work unpriced;
  /// The first, and the latest few.
  std::vector<attempt_decision> decisions;
  std::optional<latency_targets> targets;
  std::optional<double> first_token_seconds;
  /// The mean gap between the tokens of its longest choice.
  std::optional<double> token_seconds;
  double seconds = 0;
  /// Absent unless it was served, for long enough to tell.
  std::optional<bool> has_met_targets;
  request_outcome outcome = request_outcome::running;
  /// Why it was refused or has failed.
  std::string detail;
  std::optional<std::chrono::milliseconds> retry_after;
};

} // namespace troupe::cluster
