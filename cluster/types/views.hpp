#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "cluster/types/ids.hpp"
#include "engine/types/replica.hpp"
#include "engine/types/step_costs.hpp"

namespace troupe::cluster {

/// It only steers routers: any worker can do any of the work.
enum class replica_role : std::uint8_t {
  both,
  /// Computes prompts for decoders, and runs a request only when no other replica can.
  prefill,
  /// Runs requests, and may get their prompts' blocks from a prefill replica.
  decode,
};

enum class replica_state : std::uint8_t {
  /// No node has room for it.
  pending,
  starting,
  ready,
  /// Finishes what it has and takes nothing new.
  draining,
  /// Its worker has ended, and the next one starts after a pause.
  failed,
};

enum class node_state : std::uint8_t {
  /// Not heard from yet, and not for long enough to be down.
  joining,
  up,
  /// Is being drained, or is shutting down.
  draining,
  down,
};

std::string_view to_string(node_state state);
std::string_view to_string(replica_role role);
std::string_view to_string(replica_state state);

/// What a replica's health watcher has measured.
struct replica_health {
  /// Work done in each second of stepping. Only replicas of one revision and grant compare.
  std::optional<double> speed;

  bool operator==(const replica_health&) const = default;
};

/// How many jobs at once suit a replica.
struct replica_concurrency {
  /// With fewer it has time to spare, and more would only wait. 0 while that is not known.
  std::uint32_t target = 0;
  /// Routers send it no more than that.
  bool is_limit = false;
  /// The cores that it has lately kept busy.
  double cpus = 0;

  bool operator==(const replica_concurrency&) const = default;
};

/// A replica as routers and the admin API see it. A node that was cut off may come back with an id
/// that another has taken since, so only id and node together are unique.
struct replica_view {
  replica_id id;
  /// Empty while it is pending.
  std::string node;
  /// Of its endpoint's settings.
  std::uint64_t revision = 0;
  /// As the settings name it. Tokens mean the same only to replicas of one model.
  std::string model;
  /// That of its assignment, but `both` for a prefill replica while no decoder is ready.
  replica_role role = replica_role::both;
  replica_state state = replica_state::starting;
  /// Present while it has a worker.
  std::optional<std::int32_t> pid;
  /// Present once that worker has loaded the model.
  std::optional<engine::replica_facts> facts;
  /// `steps` is as of the last change to any other field.
  engine::replica_load load;
  replica_health health;
  std::uint32_t restarts = 0;
  /// Why it is pending, or why its previous worker ended.
  std::optional<std::string> last_error;
  /// It is not ready because it was killed or drained on suspicion.
  bool is_suspect = false;
  /// It has been ready, or has failed in a way that nobody should wait out.
  bool has_settled = false;
  engine::kv_status kv;
  /// Present once its worker has measured them.
  std::optional<engine::step_costs> costs;
  replica_concurrency concurrency;
  /// With this worker or an earlier one.
  bool has_been_ready = false;

  bool operator==(const replica_view&) const = default;
};

} // namespace troupe::cluster
