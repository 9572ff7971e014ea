#include "transport/admin/listings.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "cluster/types/admin_outcome.hpp"
#include "cluster/types/media_pool.hpp"
#include "cluster/types/state_format.hpp"
#include "cluster/types/tenant_keys.hpp"
#include "config/model_address.hpp"
#include "config/replica_counts.hpp"
#include "config/settings_json.hpp"
#include "transport/admin/json_values.hpp"

namespace troupe::transport::admin {
namespace {

using cluster::replica_role;
using cluster::replica_state;
using cluster::replica_view;

ordered_json describe_node(const cluster::node_view& node, const cluster::cluster_view& view) {
  const cluster::node_status& status = node.status;
  const config::node_settings& settings = status.settings;
  const cluster::node_record* record = find_named(view.desired().nodes, node.name());
  const auto when = [](bool is_known, const auto& value) {
    return is_known ? ordered_json(value) : ordered_json();
  };
  const bool has_spoken = status.pid != 0;
  return {{"name", node.name()},
          {"state", to_string(node.state)},
          {"leader", view.leader == node.name()},
          {"controller", settings.controller},
          {"pid", when(node.is_alive(), status.pid)},
          {"address", when(!settings.address.host.empty(), to_string(settings.address))},
          {"http", settings.http ? ordered_json(to_string(*settings.http)) : ordered_json()},
          {"rack", or_null(settings.rack)},
          {"region", or_null(settings.region)},
          {"labels", settings.labels},
          {"cpus", when(has_spoken, status.capacity.cores)},
          {"memory_bytes", when(has_spoken, status.capacity.memory_bytes)},
          {"gpus", when(has_spoken, status.capacity.gpus.devices.size())},
          {"drain", to_string(record == nullptr ? cluster::drain_mode::none : record->drain)},
          {"replicas", node.is_alive() ? status.replicas.size() : 0},
          {"build", or_null(status.build)},
          {"known_format", when(has_spoken, status.known_format)}};
}

ordered_json describe_replica(const replica_view& replica) {
  const auto fact = [&](auto member) {
    return replica.facts ? ordered_json(*replica.facts.*member) : ordered_json();
  };
  return {
      {"id", to_string(replica.id)},
      {"endpoint", replica.id.endpoint},
      {"node", replica.node},
      {"role", to_string(replica.role)},
      {"revision", replica.revision},
      {"state", to_string(replica.state)},
      {"pid", or_null(replica.pid)},
      {"running", replica.load.running},
      {"waiting", replica.load.waiting},
      {"kv_blocks_held", replica.load.kv_blocks_held},
      {"kv_blocks_cached", replica.load.kv_blocks_cached},
      {"kv_blocks", fact(&engine::replica_facts::kv_blocks)},
      {"kv_block_bytes", fact(&engine::replica_facts::kv_block_bytes)},
      {"weight_bytes", fact(&engine::replica_facts::weight_bytes)},
      {"threads", fact(&engine::replica_facts::threads)},
      {"max_context", fact(&engine::replica_facts::max_context)},
      {"step_tokens", fact(&engine::replica_facts::step_tokens)},
      {"numerics_id", fact(&engine::replica_facts::numerics_id)},
      {"weights_id", fact(&engine::replica_facts::weights_id)},
      {"runtime", replica.facts ? ordered_json(to_string(replica.facts->runtime)) : ordered_json()},
      {"concurrency_target",
       replica.concurrency.target > 0 ? ordered_json(replica.concurrency.target) : ordered_json()},
      {"steps", replica.load.steps},
      {"preemptions", replica.load.preemptions},
      {"restarts", replica.restarts},
      {"last_error", or_null(replica.last_error)}};
}

std::vector<replica_view> replicas_with_workers(const cluster::cluster_view& view) {
  std::vector<replica_view> replicas = view.replicas();
  std::erase_if(replicas, [](const replica_view& replica) { return !replica.pid; });
  return replicas;
}

ordered_json describe_pool(const engine::replica_facts& facts, const engine::replica_load& load) {
  const std::int64_t held = load.kv_blocks_held;
  return {{"blocks", facts.kv_blocks},
          {"block_bytes", facts.kv_block_bytes},
          {"requests", held - load.kv_blocks_inbound - load.kv_blocks_outbound},
          {"inbound", load.kv_blocks_inbound},
          {"outbound", load.kv_blocks_outbound},
          {"cache", load.kv_blocks_cached},
          {"free", facts.kv_blocks - held - load.kv_blocks_cached}};
}

ordered_json describe_link(const engine::kv_link_view& link) {
  return {{"peer", link.peer.replica},
          {"peer_node", link.peer.node},
          {"transport", or_null(link.transport)},
          {"bytes_sent", link.bytes_sent},
          {"bytes_received", link.bytes_received},
          {"bytes_per_second", or_null(link.bytes_per_second)},
          {"error", or_null(link.error)}};
}

ordered_json describe_transfer(const engine::transfer_view& transfer, const std::string& own_id) {
  // A JSON number would lose the id's last bits in most readers.
  return {{"id", fmt::format("{:016x}", transfer.id)},
          {"direction", transfer.is_inbound ? "inbound" : "outbound"},
          {"sender", transfer.is_inbound ? transfer.peer.replica : own_id},
          {"receiver", transfer.is_inbound ? own_id : transfer.peer.replica},
          {"purpose", to_string(transfer.purpose)},
          {"state", to_string(transfer.state)},
          {"blocks", transfer.blocks},
          {"blocks_moved", transfer.blocks_moved},
          {"error", or_null(transfer.error)}};
}

ordered_json describe_kv(const replica_view& replica) {
  const std::string id = to_string(replica.id);
  ordered_json links = ordered_json::array();
  for (const engine::kv_link_view& link : replica.kv.links) {
    links.push_back(describe_link(link));
  }
  ordered_json transfers = ordered_json::array();
  for (const engine::transfer_view& transfer : replica.kv.transfers) {
    transfers.push_back(describe_transfer(transfer, id));
  }
  return {{"replica", id},
          {"endpoint", replica.id.endpoint},
          {"node", replica.node},
          {"role", to_string(replica.role)},
          {"pool", replica.facts ? describe_pool(*replica.facts, replica.load) : ordered_json()},
          {"links", links},
          {"transfers", transfers}};
}

ordered_json visible_settings(config::endpoint_settings settings, cluster::admin_role reader) {
  if (reader != cluster::admin_role::admin) {
    for (auto& [name, value] : settings.env) {
      value = "<hidden>";
    }
    settings.model = config::shown_model(settings.model);
    // A server is often given its keys as arguments.
    if (!settings.runtime.command.empty()) {
      settings.runtime.command = {"<hidden>"};
    }
  }
  return config::endpoint_to_json(settings);
}

struct replica_tally {
  std::uint32_t ready = 0;
  /// Of the ready ones.
  std::uint32_t prefill = 0;
  std::uint32_t decode = 0;
  std::uint64_t running = 0;
  std::uint64_t waiting = 0;
  bool has_outdated = false;
  bool lacks_pool = false;
  /// That is ready.
  bool has_current = false;
  std::optional<std::string> last_error;
};

/// A prefill replica reports the role `both` while it stands in for the decoders.
replica_role assigned_role(const replica_view& replica, const cluster::cluster_view& view) {
  const cluster::assignment* order = view.find_assignment(replica.node, replica.id);
  return order != nullptr ? order->role : replica.role;
}

replica_tally tally_of(const cluster::endpoint_record& endpoint,
                       const std::vector<replica_view>& replicas,
                       const cluster::cluster_view& view) {
  replica_tally tally;
  for (const replica_view& replica : replicas) {
    if (replica.id.endpoint != endpoint.settings.name) {
      continue;
    }
    tally.running += replica.load.running;
    tally.waiting += replica.load.waiting;
    tally.has_outdated = tally.has_outdated || replica.revision != endpoint.revision;
    if (replica.state == replica_state::ready) {
      ++tally.ready;
      tally.has_current = tally.has_current || replica.revision == endpoint.revision;
      const replica_role role = assigned_role(replica, view);
      tally.prefill += role == replica_role::prefill ? 1 : 0;
      tally.decode += role == replica_role::decode ? 1 : 0;
    } else if (replica.last_error) {
      tally.last_error = replica.last_error;
    }
  }
  return tally;
}

void tally_pool(const cluster::endpoint_record& owner, const std::vector<replica_view>& replicas,
                const cluster::cluster_view& view, replica_tally& tally) {
  const std::string name = cluster::media_pool_of(owner.settings.name);
  const cluster::endpoint_record* pool = cluster::find_named(view.desired().endpoints, name);
  if (pool == nullptr || view.is_asleep(name)) {
    return;
  }
  const replica_tally workers = tally_of(*pool, replicas, view);
  tally.lacks_pool = workers.ready == 0;
  if (tally.lacks_pool && workers.last_error && !tally.last_error) {
    tally.last_error = name + ": " + *workers.last_error;
  }
}

std::string_view state_of(const replica_tally& tally, const cluster::endpoint_record& endpoint,
                          std::uint32_t floor, bool is_asleep) {
  const config::endpoint_settings& settings = endpoint.settings;
  const auto& rollout = endpoint.rollout;
  if (tally.ready == 0 && !is_asleep) {
    return "unavailable";
  }
  if (rollout && rollout->percent < 100 && rollout->percent == settings.scaling.traffic &&
      tally.has_current) {
    return "split";
  }
  if (tally.has_outdated || rollout) {
    return "updating";
  }
  if (tally.ready == 0) {
    return "asleep";
  }
  const auto& split = settings.split;
  const bool is_short =
      split ? tally.prefill < split->prefill.min || tally.decode < floor : tally.ready < floor;
  return is_short || tally.lacks_pool ? "degraded" : "ready";
}

ordered_json describe_role(const config::replica_range& wanted, std::uint32_t ready) {
  return {{"min", wanted.min}, {"max", wanted.max}, {"ready", ready}};
}

ordered_json describe_previous(const cluster::revision_record& previous) {
  return {{"revision", previous.revision},
          {"model", config::shown_model(previous.settings.model)},
          {"weights", or_null(previous.weights)},
          {"fault", or_null(previous.fault)},
          {"failed_at_version",
           previous.fault.empty() ? ordered_json() : ordered_json(previous.failed_at)}};
}

ordered_json describe_rollout(const cluster::rollout_record& rollout) {
  return {{"percent", rollout.percent},
          {"next_percent", rollout.goal},
          {"makes_room", rollout.makes_room},
          {"is_rollback", rollout.is_rollback}};
}

ordered_json describe_keys(const config::tenant_settings& tenant, std::int64_t now) {
  ordered_json keys = ordered_json::array();
  for (const config::tenant_key& key : cluster::keys_of(tenant)) {
    if (cluster::works_at(key, now)) {
      keys.push_back({{"name", key.name},
                      {"state", key.expires_at ? "rotated" : "current"},
                      {"expires_at", or_null(key.expires_at)}});
    }
  }
  return keys;
}

} // namespace

std::string encode_cluster(const std::string& name, const cluster::cluster_view& view,
                           const cluster::admin_caller& reader) {
  return to_text({{"name", name},
                  {"node", view.self},
                  {"leader", or_null(view.leader)},
                  {"term", view.desired().term},
                  {"version", view.desired().version},
                  {"token", reader.name},
                  {"role", to_string(reader.role)}});
}

std::string encode_upgrade(const cluster::cluster_view& view) {
  const std::uint32_t allowed = allowed_format(view.desired());
  return to_text({{"stored_format", format_of(view.desired())},
                  {"allowed_format", allowed},
                  {"latest_format", cluster::latest_format},
                  {"finalized", allowed >= cluster::latest_format}});
}

std::string encode_nodes(const cluster::cluster_view& view) {
  return array_of(view.nodes, [&](const auto& node) { return describe_node(node, view); });
}

std::string encode_replicas(const cluster::cluster_view& view) {
  return array_of(view.replicas(), describe_replica);
}

std::string encode_workers(const cluster::cluster_view& view) {
  ordered_json all = ordered_json::array();
  for (const replica_view& replica : view.replicas_and_followers()) {
    if (!replica.pid) {
      continue;
    }
    all.push_back({{"pid", or_null(replica.pid)},
                   {"node", replica.node},
                   {"replica", to_string(replica.id.at_rank(0))},
                   {"rank", replica.id.rank},
                   {"endpoint", replica.id.endpoint},
                   {"state", to_string(replica.state)}});
  }
  for (const cluster::node_view& node : view.nodes) {
    for (const cluster::spare_view& spare : node.status.spares) {
      if (node.is_alive()) {
        all.push_back({{"pid", spare.pid},
                       {"node", node.name()},
                       {"replica", nullptr},
                       {"rank", nullptr},
                       {"endpoint", spare.endpoint},
                       {"state", "spare"}});
      }
    }
  }
  return to_text(all);
}

std::string encode_kv(const cluster::cluster_view& view) {
  return array_of(replicas_with_workers(view), describe_kv);
}

std::string encode_tree(const cluster::cluster_view& view) {
  ordered_json all = ordered_json::array();
  for (const cluster::node_view& node : view.nodes) {
    if (!node.is_alive()) {
      continue;
    }
    for (const cluster::actor_view& actor : node.status.tree) {
      all.push_back({{"node", node.name()},
                     {"path", actor.path},
                     {"strategy", or_null(actor.strategy)},
                     {"state", actor.is_running ? "running" : "restarting"},
                     {"restarts", actor.restarts},
                     {"last_error", or_null(actor.last_error)}});
    }
  }
  return to_text(all);
}

std::string encode_tenants(const cluster::cluster_view& view, std::int64_t now) {
  return array_of(view.desired().tenants, [&](const config::tenant_settings& tenant) {
    ordered_json entry{{"name", tenant.name}, {"keys", describe_keys(tenant, now)}};
    entry.update(ordered_json(config::tenant_terms_to_json(tenant)));
    return entry;
  });
}

std::string encode_keys(const config::tenant_settings& tenant, std::int64_t now) {
  return to_text(describe_keys(tenant, now));
}

std::string encode_tokens(const cluster::cluster_view& view) {
  return array_of(view.desired().tokens, [](const cluster::token_record& token) {
    return ordered_json{{"name", token.name}, {"role", to_string(token.role)}};
  });
}

std::string encode_endpoints(const cluster::cluster_view& view, cluster::admin_role reader,
                             const replica_floors& floors) {
  const std::vector<replica_view> replicas = view.replicas();
  return array_of(view.desired().endpoints, [&](const cluster::endpoint_record& endpoint) {
    const config::endpoint_settings& settings = endpoint.settings;
    const auto& split = settings.split;
    replica_tally tally = tally_of(endpoint, replicas, view);
    tally_pool(endpoint, replicas, view, tally);
    const std::uint32_t floor = floors.contains(settings.name) ? floors.at(settings.name)
                                                               : config::wanted_decoders(settings);
    return ordered_json{
        {"name", settings.name},
        {"model", config::shown_model(settings.model)},
        {"replicas", {{"min", settings.replicas.min}, {"max", settings.replicas.max}}},
        {"prefill", split ? describe_role(split->prefill, tally.prefill) : ordered_json()},
        {"decode", split ? describe_role(split->decode, tally.decode) : ordered_json()},
        {"replica_floor", floor},
        {"state", state_of(tally, endpoint, floor, view.is_asleep(settings.name))},
        {"ready", tally.ready},
        {"running", tally.running},
        {"waiting", tally.waiting},
        {"version", endpoint.version},
        {"revision", endpoint.revision},
        {"weights", or_null(endpoint.weights)},
        {"previous", endpoint.previous ? describe_previous(*endpoint.previous) : ordered_json()},
        {"rollout", endpoint.rollout ? describe_rollout(*endpoint.rollout) : ordered_json()},
        {"on_probation", endpoint.probation != 0},
        {"pool_of", cluster::is_media_pool(settings.name)
                        ? ordered_json(cluster::owner_of(settings.name))
                        : ordered_json()},
        {"last_error", or_null(tally.last_error)},
        {"settings", visible_settings(settings, reader)}};
  });
}

std::string encode_settings(const config::endpoint_settings& settings, cluster::admin_role reader) {
  return to_text(visible_settings(settings, reader));
}

} // namespace troupe::transport::admin
