#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "cluster/types/dispatch.hpp"
#include "cluster/types/event.hpp"
#include "cluster/types/route_decision.hpp"
#include "cluster/types/shards.hpp"

// What goes into a router, and what comes out.

namespace troupe::cluster {

/// The longest prompt of a request, with any output that it resumes from.
struct prompt_outline {
  std::uint64_t tokens = 0;
  /// The hashes of its full blocks. Empty if no block would spare it any work.
  std::vector<std::uint64_t> blocks;
};

struct route_request {
  attempt_id attempt;
  std::string endpoint;
  route_wishes wishes;
  std::uint32_t sequences = 1;
  bool alone = false;
  prompt_outline prompt;
  /// What its other sequences have to compute before their first output.
  std::uint64_t other_tokens = 0;
  /// Its blocks come from the replica that it is leaving.
  bool has_source = false;
  std::optional<shard_key> key;
  /// For each sequence. The limit counts what it has so far.
  std::uint32_t output_so_far = 0;
  std::uint32_t max_output = 0;
  /// Lower goes first, among the requests of its tenant.
  std::int32_t priority = 0;
  /// It is a job, whose size stands in for the prompt's tokens.
  bool is_job = false;
  /// Only its own replica gets their rows, so no other can compute its prompt.
  bool has_pictures = false;

  /// What its client waits for.
  [[nodiscard]] std::string_view awaited() const { return is_job ? "answer" : "first token"; }
};

struct place_attempt {
  attempt_id attempt;
  replica_location target;
  /// These three are for each of its sequences.
  std::optional<engine::kv_source> source;
  bool is_guaranteed = false;
  std::int32_t priority = 0;
  route_decision decision;
};

/// Another replica could take the attempt over with its blocks. It is repeated while that holds.
struct suggest_move {
  attempt_id attempt;
  replica_location from;
};

struct fail_attempt {
  attempt_id attempt;
  dispatch_failure reason = dispatch_failure::replica_lost;
  std::string detail;
  /// These two come with a refusal.
  std::optional<std::chrono::milliseconds> retry_after;
  std::optional<route_decision> decision;
};

using route_effect = std::variant<place_attempt, fail_attempt, suggest_move, event>;
using route_effects = std::vector<route_effect>;

} // namespace troupe::cluster
