#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "cluster/routing/prompt_help.hpp"
#include "cluster/routing/route_target.hpp"

namespace troupe::cluster {

/// What all offers for one attempt go by.
struct offer_terms {
  const route_request& request;
  const line_ticket& ticket;
  latency_targets targets;
  /// The seconds that a line has lately taken for each second of predicted work.
  double pace = 1;
  /// Of the time to the first token, a further share to keep in hand.
  double margin = 0;
  /// Of what it does not know to be cached, the part that a key's owners have lately had anyway.
  double owner_hit_share = 0;
  /// Otherwise a request's priority counts only in its own line.
  bool workers_heed_priority = true;
  time_point now;
};

/// What running one attempt on one replica would mean.
struct replica_offer {
  route_target* target = nullptr;
  bool owns_key = false;
  std::uint64_t cached_tokens = 0;
  std::optional<prompt_help> help;
  attempt_demand demand;
  /// Of the replica's time, for prompt and output.
  double busy_seconds = 0;
  /// Until its prompt begins, and from then until its first token.
  double wait_seconds = 0;
  double prompt_seconds = 0;
  /// The longest wait with which it is let in.
  double allowed_wait_seconds = 0;
  /// The delay that it would suffer and cause, in seconds.
  double score = 0;

  [[nodiscard]] bool is_late() const { return wait_seconds > allowed_wait_seconds; }
  /// Whether a larger margin could have kept it out.
  [[nodiscard]] bool is_marginal(const latency_targets& targets) const;
  /// For replicas that are equally fit.
  [[nodiscard]] bool beats(const replica_offer& other) const;
  /// Nothing but noise in their measured speeds tells the two apart.
  [[nodiscard]] bool ties(const replica_offer& other) const;
  [[nodiscard]] weighed_replica summary() const;
};

/// Of one choice: what is expected of it beyond the output that it has.
std::uint32_t expected_output(const route_request& request);

/// What the request asks for if that much of its prompt is cached: before its first output, and in
/// all.
token_work prompts_of(const route_request& request, std::uint64_t cached_tokens);
token_work work_of(const route_request& request, std::uint64_t cached_tokens);

/// With N streams on the replica, whose steps take d, and a request whose prompt takes P there and
/// which adds m to each of n steps:
///
///     score = wait + P + w (N P + n (d + m) + N n m)
///
/// That is its own time to the first token, and at the weight w the pause that its prompt gives
/// each stream, its own output, and what that adds to theirs. A job's score is its wait and its
/// own time, which counts up to double as the replica's slots fill. Those in `policies/` then
/// adjust either.
replica_offer make_offer(const offer_terms& terms, route_target& target, const prefix_match& match,
                         bool owns_key, std::span<const possible_sender> senders);

} // namespace troupe::cluster
