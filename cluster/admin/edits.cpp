#include "cluster/admin/edits.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "cluster/admin/calibration.hpp"
#include "cluster/admin/difference.hpp"
#include "cluster/admin/drain_check.hpp"
#include "cluster/admin/sales_check.hpp"
#include "cluster/admin/tenant_edits.hpp"
#include "cluster/admin/upgrade.hpp"
#include "cluster/placement/media_pools.hpp"
#include "cluster/rollout/revisions.hpp"
#include "cluster/types/media_pool.hpp"
#include "config/replica_counts.hpp"
#include "config/stage_keys.hpp"

namespace troupe::cluster {
namespace {

/// Replaces the entry of its name, or goes where it keeps the list sorted.
template <class Record>
void put_record(std::vector<Record>& list, Record record) {
  const auto place = std::ranges::lower_bound(list, record_name(record), {}, record_name<Record>);
  if (place != list.end() && record_name(*place) == record_name(record)) {
    *place = std::move(record);
  } else {
    list.insert(place, std::move(record));
  }
}

template <class Record>
void erase_record(std::vector<Record>& list, std::string_view kind, const std::string& name) {
  const Record& found = require_named(list, kind, name);
  list.erase(list.begin() + (&found - list.data()));
}

template <class Record, class Wanted>
void keep_only(std::vector<Record>& list, const std::vector<Wanted>& wanted) {
  std::erase_if(
      list, [&](const Record& each) { return find_named(wanted, record_name(each)) == nullptr; });
}

/// Whether the previous revision still takes requests.
bool is_under_way(const endpoint_record& endpoint) {
  return endpoint.previous && endpoint.rollout && endpoint.rollout->percent < 100;
}

void set_counts(config::endpoint_settings& settings, const scale_target& target) {
  settings.scaling.concurrency.reset();
  if (!target.prefill && !target.decode) {
    if (settings.split) {
      throw admin_error(admin_fault::conflict,
                        fmt::format("Endpoint {} has {}, so say which of the two to scale; to join "
                                    "them, deploy it with replicas.",
                                    settings.name, to_string(*settings.split)));
    }
    settings.replicas = {target.min, target.max};
    if (target.concurrency) {
      config::set_concurrency(settings, *target.concurrency);
    }
    return;
  }
  if (!settings.split && !(target.prefill && target.decode)) {
    throw admin_error(admin_fault::conflict,
                      fmt::format("Endpoint {} has no separate prefill and decode replicas; give "
                                  "both counts to split it, or a plain one to scale it.",
                                  settings.name));
  }
  const config::split_replicas old = settings.split.value_or(config::split_replicas{});
  config::set_split(settings,
                    {target.prefill.value_or(old.prefill), target.decode.value_or(old.decode)});
}

/// Each call throws `admin_error` to refuse, and may then have left the state half edited.
class state_editor {
public:
  /// `pools` have been taken out of `state`, since no command changes them.
  state_editor(desired_state& state, const std::vector<endpoint_record>& pools,
               const cluster_view& view)
      : state_(state), pools_(pools), view_(view) {}

  void operator()(const put_endpoint& command) const {
    check(command.only_if, command.settings.name);
    put(command.settings);
  }

  void operator()(const delete_endpoint& command) const {
    check(command.only_if, command.name);
    erase_record(state_.endpoints, "endpoint", command.name);
  }

  void operator()(const scale_endpoint& command) const {
    check(command.only_if, command.name);
    auto settings = require_named(state_.endpoints, "endpoint", command.name).settings;
    set_counts(settings, command.replicas);
    put(settings);
  }

  void operator()(const restart_endpoint& command) const {
    check(command.only_if, command.name);
    endpoint_record& endpoint = require_named(state_.endpoints, "endpoint", command.name);
    begin_revision(endpoint, config::endpoint_settings(endpoint.settings), state_.version, view_);
  }

  void operator()(const roll_back_endpoint& command) const {
    check(command.only_if, command.name);
    endpoint_record& endpoint = require_named(state_.endpoints, "endpoint", command.name);
    if (!endpoint.previous) {
      throw admin_error(
          admin_fault::conflict,
          fmt::format("Endpoint {} has no earlier revision that has served.", command.name));
    }
    if (!endpoint.previous->fault.empty()) {
      throw admin_error(
          admin_fault::conflict,
          fmt::format("Endpoint {} has been rolled back already, from revision {}, since {}. To "
                      "try that again, deploy it.",
                      command.name, endpoint.previous->revision, endpoint.previous->fault));
    }
    roll_back(endpoint, state_.version, view_);
  }

  void operator()(const set_traffic& command) const {
    check(command.only_if, command.name);
    const endpoint_record& endpoint = require_named(state_.endpoints, "endpoint", command.name);
    if (command.percent && !is_under_way(endpoint)) {
      throw admin_error(admin_fault::conflict,
                        fmt::format("Endpoint {} has only one revision to send requests to; deploy "
                                    "another with --traffic.",
                                    command.name));
    }
    config::endpoint_settings settings = endpoint.settings;
    settings.scaling.traffic = command.percent;
    put(settings);
  }

  void operator()(const recalibrate_endpoint& command) const {
    recalibrate(require_named(state_.endpoints, "endpoint", command.name), command, view_);
  }

  void operator()(const set_drain& command) const {
    node_record& node = require_named(state_.nodes, "node", command.node);
    if (command.mode == drain_mode::gentle && node.drain == drain_mode::none) {
      desired_state whole = state_;
      return_media_pools(pools_, whole);
      if (const auto obstacle = obstacle_to_drain(command.node, whole, view_)) {
        throw admin_error(
            admin_fault::conflict,
            fmt::format("Node {} is drained only by force, since {}.", command.node, *obstacle));
      }
    }
    node.drain = command.mode;
  }

  void operator()(const forget_node& command) const {
    erase_record(state_.nodes, "node", command.node);
    const node_view* node = view_.find_node(command.node);
    if (node != nullptr && node->state != node_state::down) {
      throw admin_error(admin_fault::conflict,
                        fmt::format("Node {} is {}, and only one that is down can be forgotten; "
                                    "drain it and stop it first.",
                                    command.node, to_string(node->state)));
    }
    if (node != nullptr && node->status.settings.controller) {
      throw admin_error(admin_fault::conflict,
                        fmt::format("Node {} is a controller, and the store counts on it; change "
                                    "the controllers first, as docs/store.md says.",
                                    command.node));
    }
  }

  void operator()(const finalize_upgrade& /*command*/) const { finalize(state_, view_); }
  void operator()(const put_tenant& command) const { put_tenants({command.settings}, false); }
  void operator()(const add_key& command) const { change_keys(command); }
  void operator()(const rotate_key& command) const { change_keys(command); }
  void operator()(const revoke_key& command) const { change_keys(command); }

  void operator()(const delete_tenant& command) const {
    erase_record(state_.tenants, "tenant", command.name);
  }

  void operator()(const create_token& command) const {
    const std::string& name = command.token.name;
    if (name == root_token_name || find_named(state_.tokens, name) != nullptr) {
      throw admin_error(admin_fault::conflict,
                        fmt::format("There is a token '{}' already; take another name.", name));
    }
    put_record(state_.tokens, command.token);
  }

  void operator()(const delete_token& command) const {
    if (command.name == root_token_name) {
      throw admin_error(admin_fault::conflict,
                        "That is the token that each node is started with; to replace it, start "
                        "the node with another.");
    }
    erase_record(state_.tokens, "token", command.name);
  }

  void operator()(const apply_settings& command) const {
    if (command.if_version && *command.if_version != state_.version - 1) {
      throw admin_error(admin_fault::precondition_failed,
                        fmt::format("The cluster has changed: its version is {}, not {}.",
                                    state_.version - 1, *command.if_version));
    }
    if (command.endpoints) {
      for (const config::endpoint_settings& settings : *command.endpoints) {
        put(settings);
      }
      if (command.prune) {
        keep_only(state_.endpoints, *command.endpoints);
      }
    }
    if (command.tenants) {
      put_tenants(*command.tenants, command.prune);
    }
    if (const auto& name = command.default_endpoint) {
      state_.default_endpoint = require_named(state_.endpoints, "endpoint", *name).settings.name;
    }
  }

  /// The backup's own numbers are never taken over: they may have stood for other settings since.
  void operator()(const restore_backup& command) const {
    const desired_state& backup = command.backup;
    state_.term = std::max(state_.term, backup.term) + 1;
    state_.version = std::max({state_.version, backup.version + 1, highest_revision() + 1});
    for (const endpoint_record& endpoint : backup.endpoints) {
      if (is_media_pool(endpoint.settings.name)) {
        continue;
      }
      put(endpoint.settings);
      if (endpoint.reference) {
        endpoint_record& restored = *find_named(state_.endpoints, endpoint.settings.name);
        restored.reference = endpoint.reference;
        restored.ratings = endpoint.ratings;
      }
    }
    keep_only(state_.endpoints, backup.endpoints);
    state_.default_endpoint = backup.default_endpoint;
    state_.tenants.clear();
    for (const config::tenant_settings& tenant : backup.tenants) {
      put_record(state_.tenants, tenant);
    }
    check_keys_differ(state_.tenants);
    state_.tokens.clear();
    for (const token_record& token : backup.tokens) {
      put_record(state_.tokens, token);
    }
  }

private:
  void check(const precondition& wanted, const std::string& name) const {
    if (is_media_pool(name)) {
      throw admin_error(admin_fault::conflict,
                        fmt::format("{0} is the media pool of endpoint {1}, and follows it; change "
                                    "{1}, whose key `media` has the pool's settings.",
                                    name, owner_of(name)));
    }
    const endpoint_record* endpoint = find_named(state_.endpoints, name);
    if (endpoint == nullptr) {
      if (wanted.must_exist) {
        throw admin_error(admin_fault::precondition_failed,
                          "If-Match was sent, but the endpoint does not exist.");
      }
    } else if (wanted.must_be_new) {
      throw admin_error(admin_fault::precondition_failed,
                        fmt::format("Endpoint {} exists already.", name));
    } else if (wanted.versions && std::ranges::count(*wanted.versions, endpoint->version) == 0) {
      throw admin_error(
          admin_fault::precondition_failed,
          fmt::format("Endpoint {} has changed: its ETag is now \"{}\".", name, endpoint->version));
    }
  }

  // A `traffic` that has no rollout to steer is dropped, or the next revision would go unjudged.
  void put(config::endpoint_settings settings) const {
    endpoint_record* endpoint = find_named(state_.endpoints, settings.name);
    if (endpoint == nullptr) {
      settings.scaling.traffic.reset();
      put_record(state_.endpoints, {settings, state_.version, state_.version});
      return;
    }
    const auto runs_on = [&](const config::endpoint_settings& workers) {
      return config::with_live_keys(workers, settings) == settings;
    };
    if (!runs_on(endpoint->settings)) {
      if (!is_under_way(*endpoint) || endpoint->rollout.value().is_rollback ||
          !runs_on(endpoint->previous.value().settings)) {
        begin_revision(*endpoint, settings, state_.version, view_);
        return;
      }
      roll_back(*endpoint, state_.version, view_);
    }
    if (!endpoint->rollout || endpoint->rollout->is_rollback) {
      settings.scaling.traffic.reset();
    }
    if (std::exchange(endpoint->settings, settings) != settings) {
      endpoint->version = state_.version;
    }
  }

  void put_tenants(const std::vector<config::tenant_update>& tenants, bool prune) const {
    for (const config::tenant_update& tenant : tenants) {
      put_record(state_.tenants, updated_tenant(find_named(state_.tenants, tenant.name), tenant));
    }
    if (prune) {
      keep_only(state_.tenants, tenants);
    }
    check_keys_differ(state_.tenants);
  }

  template <class Command>
  void change_keys(const Command& command) const {
    edit_keys(require_named(state_.tenants, "tenant", command.tenant), command);
    check_keys_differ(state_.tenants);
  }

  /// Nodes may outlive their store, with replicas that are newer than any backup of it.
  [[nodiscard]] std::uint64_t highest_revision() const {
    std::uint64_t highest = 0;
    for (const node_view& node : view_.nodes) {
      for (const replica_view& replica : node.status.replicas) {
        highest = std::max(highest, replica.revision);
      }
    }
    return highest;
  }

  desired_state& state_;
  const std::vector<endpoint_record>& pools_;
  const cluster_view& view_;
};

/// The endpoint that has run longest takes the place of one that is gone.
void keep_a_default_endpoint(desired_state& state) {
  if (find_named(state.endpoints, state.default_endpoint) == nullptr) {
    const auto oldest = std::ranges::min_element(state.endpoints, {}, &endpoint_record::revision);
    state.default_endpoint = oldest == state.endpoints.end() ? "" : oldest->settings.name;
  }
}

void check_guards(const desired_state& state) {
  std::vector<std::string> names;
  std::ranges::transform(state.endpoints, std::back_inserter(names), record_name<endpoint_record>);
  for (const endpoint_record& endpoint : state.endpoints) {
    if (const auto fault = config::fault_of_guards(endpoint.settings, names)) {
      throw admin_error(admin_fault::conflict, fmt::format("For the guards of endpoint {}, {}.",
                                                           endpoint.settings.name, *fault));
    }
  }
}

void check_not_revoked(const admin_caller& caller, const desired_state& state) {
  const token_record* token = find_named(state.tokens, caller.name);
  if (caller.sha256 && (token == nullptr || token->sha256 != *caller.sha256)) {
    throw admin_error(admin_fault::revoked, "The token has been revoked.");
  }
}

bool asks_for_dry_run(const state_command& command) {
  const auto* apply = std::get_if<apply_settings>(&command);
  const auto* restore = std::get_if<restore_backup>(&command);
  return (apply != nullptr && apply->is_dry_run) || (restore != nullptr && restore->is_dry_run);
}

/// A restore may come before the nodes do, and a recalibration on the same scale only measures.
bool must_honour_sales(const state_command& command) {
  const auto* recalibration = std::get_if<recalibrate_endpoint>(&command);
  return recalibration != nullptr ? recalibration->rescales
                                  : !std::holds_alternative<restore_backup>(command);
}

std::string summary_of(std::size_t count, const std::vector<event>& events, bool is_dry_run) {
  if (count == 0) {
    return "nothing to change";
  }
  if (is_dry_run) {
    return fmt::format("{} change{} would be made", count, count == 1 ? "" : "s");
  }
  return count == 1 ? events.back().message : fmt::format("{} changes are made", count);
}

} // namespace

edit_result edit_state(const state_command& command, const admin_caller& caller,
                       const desired_state& stored, const cluster_view& view) {
  desired_state state = stored;
  std::vector<endpoint_record> pools = take_media_pools(state);
  desired_state next = state;
  try {
    check_not_revoked(caller, state);
    keep_a_default_endpoint(next);
    std::visit(state_editor(next, pools, view), command);
    keep_a_default_endpoint(next);
    check_guards(next);
    check_format(stored, next);
    if (must_honour_sales(command)) {
      check_sales(state, next, view);
    }
  } catch (const admin_error& error) {
    return {{error.fault(), error.what()}};
  }
  auto [changes, events] = compare_states(state, next);
  const bool is_dry_run = asks_for_dry_run(command);
  admin_outcome outcome{.message = summary_of(changes.size(), events, is_dry_run),
                        .mark = state_mark{state.term, state.version - 1},
                        .changes = std::move(changes)};
  // A restore that finds all in place still has to move the version past the backup's.
  if (const auto* restore = std::get_if<restore_backup>(&command)) {
    events.push_back({"state_restored", view.self,
                      fmt::format("the backup of version {} is restored as version {}",
                                  restore->backup.version, next.version)});
  }
  if (is_dry_run || events.empty()) {
    return {std::move(outcome)};
  }
  for (event& each : events) {
    each.by = caller.name;
  }
  outcome.mark = {next.term, next.version};
  return_media_pools(std::move(pools), next);
  return {std::move(outcome), std::move(next), std::move(events)};
}

} // namespace troupe::cluster
