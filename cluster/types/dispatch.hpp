#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cluster/types/ids.hpp"
#include "engine/types/sequence.hpp"

namespace troupe::cluster {

/// A node that was cut off may come back with an id that another has taken since, so only both
/// together name a replica.
struct replica_location {
  replica_id replica;
  std::string node;

  auto operator<=>(const replica_location&) const = default;
};

inline engine::kv_peer as_peer(const replica_location& location) {
  return {location.node, to_string(location.replica)};
}

/// A hash of all that a request gives a worker, but for its seed. It is the same on every node.
enum class input_fingerprint : std::uint64_t {};

struct quarantined_input {
  input_fingerprint input{};
  std::uint32_t seconds_left = 0;

  bool operator==(const quarantined_input&) const = default;
};

/// On whose account a request runs, and how much it is likely to take.
struct request_claim {
  /// Empty for a client that is no tenant.
  std::string tenant;
  /// Empty if the client has named none.
  std::string session;
  /// Above 0: the request is within its tenant's provisioned capacity, which is this.
  double guaranteed_units_per_minute = 0;
  /// For each of its sequences, counting any output that they resume from.
  std::uint32_t expected_output_tokens = 0;

  [[nodiscard]] bool is_guaranteed() const { return guaranteed_units_per_minute > 0; }
};

/// What a router goes by when it picks a replica for an attempt.
struct route_wishes {
  /// Tokens mean the same only to replicas of one model.
  std::string model;
  input_fingerprint input{};
  /// An earlier attempt was lost, so it goes ahead of new requests.
  bool is_resumed = false;
  /// Of the replica that gave its latest output, if any has.
  std::string numerics_id;
  /// It has been present at a crash, so no second worker is to compute its prompt.
  bool is_suspect = false;
  /// It is the precopy of a stream on this replica. It needs another that can take that one's
  /// blocks, and does not wait for one.
  std::optional<replica_location> leaves;
  /// The replica that has its precopy.
  std::optional<replica_id> joins;
  request_claim claim;
  /// The replica on which its last attempt ended in `failed`.
  std::optional<replica_id> avoids;
  /// Only replicas of this revision may run it. 0: any.
  std::uint64_t revision = 0;
  /// Its ingress can start it over on another revision, so it does not wait while one is ready.
  bool can_switch = false;
};

/// What one step added to one sequence of an attempt.
struct attempt_update {
  attempt_id attempt;
  /// The sequence's position in the attempt's dispatch.
  std::uint32_t sequence = 0;
  /// Its `id` is the replica's own, and means nothing elsewhere.
  engine::sequence_update update;

  bool operator==(const attempt_update&) const = default;
};

/// What a router needs to know of a step's output for one attempt.
struct attempt_progress {
  attempt_id attempt;
  /// New ones, over all its sequences.
  std::uint32_t tokens = 0;
  /// Those that have just ended.
  std::uint32_t ended_sequences = 0;
  /// With its first output.
  std::optional<std::uint32_t> cached_tokens;
};

/// One for each run of updates of one attempt, leaving out those that tell only of a transfer.
inline std::vector<attempt_progress> progress_in(std::span<const attempt_update> updates) {
  std::vector<attempt_progress> all;
  for (const auto& [attempt, sequence, update] : updates) {
    if (update.fetched) {
      continue;
    }
    if (all.empty() || all.back().attempt != attempt) {
      all.push_back({.attempt = attempt, .cached_tokens = update.cached_tokens});
    }
    all.back().tokens += static_cast<std::uint32_t>(update.tokens.size());
    all.back().ended_sequences += update.end ? 1 : 0;
  }
  return all;
}

enum class loss_kind : std::uint8_t {
  /// The replica is gone, for a reason that no request can cause.
  replica,
  /// Its worker crashed or hung.
  crash,
  /// Its whole node is out of reach.
  node,
};

/// Attempts that one event has ended with sequences unfinished.
struct attempt_loss {
  std::vector<attempt_id> attempts;
  loss_kind kind = loss_kind::replica;
  /// One line for the user.
  std::string detail;

  bool operator==(const attempt_loss&) const = default;
};

enum class dispatch_failure : std::uint8_t {
  /// The replica, or the way to it, ended with sequences unfinished. Another attempt can go on
  /// where they stopped.
  replica_lost,
  /// The same, but its worker crashed or hung, which the attempt may have caused.
  replica_crashed,
  /// No replica became ready in time.
  no_replica,
  /// It would wait too long, or too many requests wait already.
  queue_full,
  /// The same input has lately been blamed for a crash.
  quarantined,
};

} // namespace troupe::cluster
