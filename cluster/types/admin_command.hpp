#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cluster/types/desired_state.hpp"
#include "cluster/types/ids.hpp"
#include "config/tenant_update.hpp"

namespace troupe::cluster {

/// In events, the name of the token that each node is started with. No other may have it.
inline constexpr std::string_view root_token_name = "admin";

/// What must hold of an endpoint for a command to go ahead.
struct precondition {
  bool must_exist = false;
  bool must_be_new = false;
  /// Present: its version is one of these.
  std::optional<std::vector<std::uint64_t>> versions;
};

struct put_endpoint {
  config::endpoint_settings settings;
  precondition only_if;
};

struct delete_endpoint {
  std::string name;
  precondition only_if;
};

/// The range itself is the endpoint's new `replicas`, unless a role or a concurrency is given. A
/// role that is absent keeps its count.
struct scale_target : config::replica_range {
  std::optional<config::replica_range> prefill;
  std::optional<config::replica_range> decode;
  std::optional<config::replica_range> concurrency;
};

struct scale_endpoint {
  std::string name;
  scale_target replicas;
  precondition only_if;
};

struct restart_endpoint {
  std::string name;
  precondition only_if;
};

/// Makes the previous revision the current one again.
struct roll_back_endpoint {
  std::string name;
  precondition only_if;
};

/// Sets the endpoint's `traffic`.
struct set_traffic {
  std::string name;
  std::optional<std::uint32_t> percent;
  precondition only_if;
};

/// Takes an endpoint's prices anew from what a replica's steps cost now.
struct recalibrate_endpoint {
  std::string name;
  /// Absent: one of the reference replica's kind, or else any.
  std::optional<std::string> replica;
  /// That replica becomes the new 100. Otherwise typical work costs what it did.
  bool rescales = false;
};

struct set_drain {
  std::string node;
  drain_mode mode = drain_mode::none;
};

struct forget_node {
  std::string node;
};

struct put_tenant {
  config::tenant_update settings;
};

struct delete_tenant {
  std::string name;
};

struct add_key {
  std::string tenant;
  config::tenant_key key;
  /// In seconds since 1970, as the leader's decisions read no clock.
  std::int64_t now = 0;
};

/// The key takes over from the one of its name.
struct rotate_key : add_key {
  /// For how long the old one goes on working.
  std::int64_t grace_seconds = 0;
};

struct revoke_key {
  std::string tenant;
  std::string name;
  /// Ends only the grace of the keys that it has taken over from.
  bool spares_current = false;
};

struct create_token {
  token_record token;
};

struct delete_token {
  std::string name;
};

/// A list that is absent is left alone, even with `prune`.
struct apply_settings {
  std::optional<std::vector<config::endpoint_settings>> endpoints;
  std::optional<std::vector<config::tenant_update>> tenants;
  bool prune = false;
  bool is_dry_run = false;
  std::optional<std::uint64_t> if_version;
  std::optional<std::string> default_endpoint;
};

/// Takes the backup's endpoints, tenants and tokens. The nodes stay, being who is there today.
struct restore_backup {
  desired_state backup;
  bool is_dry_run = false;
};

/// Lets the store take the leader's latest format.
struct finalize_upgrade {};

/// For the leader.
using state_command =
    std::variant<put_endpoint, delete_endpoint, scale_endpoint, restart_endpoint, set_drain,
                 forget_node, put_tenant, delete_tenant, create_token, delete_token, apply_settings,
                 restore_backup, add_key, rotate_key, revoke_key, recalibrate_endpoint,
                 roll_back_endpoint, set_traffic, finalize_upgrade>;

struct replace_worker {
  replica_id replica;
};

struct fetch_logs {
  replica_id replica;
};

struct kill_actor {
  std::string path;
};

/// For the node concerned. These need no leader.
using node_command = std::variant<replace_worker, fetch_logs, kill_actor>;

using admin_command = std::variant<state_command, node_command>;

/// Who has sent a command.
struct admin_caller {
  std::string name;
  admin_role role = admin_role::read;
  /// Lets the leader refuse a token that an ingress does not yet know to be revoked. Absent for a
  /// node's own token.
  std::optional<std::string> sha256;
};

} // namespace troupe::cluster
