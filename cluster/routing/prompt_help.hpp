#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "cluster/routing/route_target.hpp"

// Who sends a prompt's blocks to the replica that runs it.

namespace troupe::cluster {

/// A replica that might, and what it has of the prompt.
struct possible_sender {
  route_target* target = nullptr;
  prefix_match match;
};

struct prompt_help {
  route_target* sender = nullptr;
  engine::transfer_purpose purpose = engine::transfer_purpose::prefill;
  proximity distance = proximity::node;
  /// The receiver then has this much of the prompt, after that long.
  std::uint64_t tokens = 0;
  double seconds = 0;
};

/// The cheapest by `prompt_costs`, if any pays. A prefill replica whose queue would take the
/// request past `first_token_seconds` does not, unless the receiver would be slower still.
std::optional<prompt_help> find_help(const route_request& request, const route_target& receiver,
                                     const prefix_match& own,
                                     std::span<const possible_sender> senders,
                                     double first_token_seconds, time_point now);

struct prompt_arrangement {
  std::optional<engine::kv_source> source;
  /// When other replicas can pull its blocks from the receiver.
  time_point ready_at;
};

/// Notes the work in the outlook of whoever will compute the prompt. If nobody helps as the prompt
/// seems cached, the receiver is still told of a prefill replica, in case it is not.
prompt_arrangement arrange_prompt(const route_request& request, route_target& receiver,
                                  const std::optional<prompt_help>& help,
                                  std::span<const possible_sender> senders, time_point now);

} // namespace troupe::cluster
