#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/types/model_units.hpp"
#include "config/cluster_settings.hpp"

namespace troupe::cluster {

enum class drain_mode : std::uint8_t {
  none,
  /// Replacements start first, and an endpoint's last replica stays until it has one.
  gentle,
  /// Replacements start first where there is room, and no replica stays.
  forced,
};

struct node_record {
  config::node_settings settings;
  drain_mode drain = drain_mode::none;

  bool operator==(const node_record&) const = default;
};

/// What a replica of one kind is counted for when capacity is sold. It is taken once, so that
/// neither sales nor the replica floor follow the noise in live costs.
struct replica_rating {
  std::string node;
  std::string model;
  config::quantize_choice quantize = config::quantize_choice::none;
  std::uint32_t threads = 1;
  double units_per_minute = reference_units_per_minute;

  bool operator==(const replica_rating&) const = default;
};

/// A revision that an endpoint has left, or is leaving.
struct revision_record {
  config::endpoint_settings settings;
  std::uint64_t revision = 0;
  std::string weights;
  /// Why it was rolled back, if the cluster did that by itself, and the state's `version` then.
  std::string fault;
  std::uint64_t failed_at = 0;

  bool operator==(const revision_record&) const = default;
};

/// While an endpoint has one, its current revision and its previous one both serve.
struct rollout_record {
  /// The state's `version` when it began.
  std::uint64_t id = 0;
  /// The current revision's share of new requests.
  std::uint32_t percent = 0;
  /// The share for which its replicas are started. `percent` follows once they are ready.
  std::uint32_t goal = 0;
  /// There is no room for both, so replicas of the previous revision end first.
  bool makes_room = false;
  /// The current revision has served before, and is not compared with the other.
  bool is_rollback = false;

  bool operator==(const rollout_record&) const = default;
};

struct endpoint_record {
  config::endpoint_settings settings;
  /// The state's `version` at its last change, and so its ETag.
  std::uint64_t version = 0;
  /// The state's `version` at the last change that needs new workers: a restart, or any change but
  /// one of counts, `targets` or scaling. So an endpoint that is made anew repeats no revision. A
  /// rollback brings the earlier number back.
  std::uint64_t revision = 0;
  /// Present once a replica has been calibrated. It outlasts revisions.
  std::optional<reference_replica> reference;
  /// At its prices. The first is that of the reference replica.
  std::vector<replica_rating> ratings;
  /// The version of the revision's model, as in a `model_claim`. Empty until a node holds one.
  std::string weights;
  /// Always present during a rollout.
  std::optional<revision_record> previous;
  std::optional<rollout_record> rollout;
  /// The `id` of a finished rollout whose revision has yet to serve enough requests, or else 0.
  std::uint64_t probation = 0;

  bool operator==(const endpoint_record&) const = default;
};

/// Each role may do all that those before it may.
enum class admin_role : std::uint8_t { read, operate, admin };

struct token_record {
  std::string name;
  std::string sha256;
  admin_role role = admin_role::read;

  bool operator==(const token_record&) const = default;
};

/// All that the store holds. Where replicas run is not in it: a leader learns that from the nodes.
/// Each list is sorted by name.
struct desired_state {
  /// Of the leader that last saved it.
  std::uint64_t term = 0;
  /// 1 as seeded from the config file, and one more for each change by an operator.
  std::uint64_t version = 0;
  /// The version with which this store began, if that was taken over from a node's memory.
  std::uint64_t recalled_version = 0;
  std::vector<node_record> nodes;
  std::vector<endpoint_record> endpoints;
  std::vector<config::tenant_settings> tenants;
  std::vector<token_record> tokens;
  /// It answers `/invocations`. Empty in a state from an earlier release, until the next change.
  std::string default_endpoint;
  /// The latest format of the release that made the cluster, or that last finalized an upgrade.
  /// Absent in a state that was saved by a release from before that step.
  std::optional<std::uint32_t> finalized_format;

  /// No operator has changed it in this store, so a later version from elsewhere loses nothing.
  [[nodiscard]] bool is_untouched() const { return version <= 1 || version == recalled_version; }

  bool operator==(const desired_state&) const = default;
};

/// The entry of one of those lists with that name, or null.
template <class List>
auto* find_named(List& list, std::string_view name) {
  for (auto& entry : list) {
    if constexpr (requires { entry.settings; }) {
      if (entry.settings.name == name) {
        return &entry;
      }
    } else if (entry.name == name) {
      return &entry;
    }
  }
  return static_cast<decltype(list.data())>(nullptr);
}

} // namespace troupe::cluster
