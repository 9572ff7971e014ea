#include "transport/admin/listings.hpp"

#include <algorithm>

#include "cluster/types/admin_outcome.hpp"
#include "config/settings_json.hpp"
#include "transport/admin/json_values.hpp"

namespace troupe::transport::admin {
namespace {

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
          {"drain", to_string(record == nullptr ? cluster::drain_mode::none : record->drain)},
          {"replicas", node.is_alive() ? status.replicas.size() : 0}};
}

ordered_json describe_replica(const replica_view& replica) {
  const auto fact = [&](auto member) {
    return replica.facts ? ordered_json(*replica.facts.*member) : ordered_json();
  };
  return {{"id", to_string(replica.id)},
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
          {"numerics_id", fact(&engine::replica_facts::numerics_id)},
          {"steps", replica.load.steps},
          {"preemptions", replica.load.preemptions},
          {"restarts", replica.restarts},
          {"last_error", or_null(replica.last_error)}};
}

ordered_json visible_settings(config::endpoint_settings settings, cluster::admin_role reader) {
  if (reader != cluster::admin_role::admin) {
    for (auto& [name, value] : settings.env) {
      value = "<hidden>";
    }
  }
  return config::endpoint_to_json(settings);
}

struct replica_tally {
  std::uint32_t ready = 0;
  std::uint64_t running = 0;
  std::uint64_t waiting = 0;
  bool has_outdated = false;
  std::optional<std::string> last_error;
};

replica_tally tally_of(const cluster::endpoint_record& endpoint,
                       const std::vector<replica_view>& replicas) {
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
    } else if (replica.last_error) {
      tally.last_error = replica.last_error;
    }
  }
  return tally;
}

std::string_view state_of(const replica_tally& tally, std::uint32_t wanted) {
  if (tally.ready == 0) {
    return "unavailable";
  }
  if (tally.has_outdated) {
    return "updating";
  }
  return tally.ready < wanted ? "degraded" : "ready";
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

std::string encode_nodes(const cluster::cluster_view& view) {
  return array_of(view.nodes, [&](const auto& node) { return describe_node(node, view); });
}

std::string encode_replicas(const cluster::cluster_view& view) {
  return array_of(view.replicas(), describe_replica);
}

std::string encode_workers(const cluster::cluster_view& view) {
  std::vector<replica_view> replicas = view.replicas();
  std::erase_if(replicas, [](const replica_view& replica) { return !replica.pid; });
  return array_of(replicas, [](const replica_view& replica) {
    return ordered_json{{"pid", or_null(replica.pid)},
                        {"node", replica.node},
                        {"replica", to_string(replica.id)},
                        {"endpoint", replica.id.endpoint},
                        {"state", to_string(replica.state)}};
  });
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

std::string encode_tenants(const cluster::cluster_view& view) {
  return array_of(view.desired().tenants, [](const auto& tenant) {
    return ordered_json{{"name", tenant.name}};
  });
}

std::string encode_tokens(const cluster::cluster_view& view) {
  return array_of(view.desired().tokens, [](const cluster::token_record& token) {
    return ordered_json{{"name", token.name}, {"role", to_string(token.role)}};
  });
}

std::string encode_endpoints(const cluster::cluster_view& view, cluster::admin_role reader) {
  const std::vector<replica_view> replicas = view.replicas();
  return array_of(view.desired().endpoints, [&](const cluster::endpoint_record& endpoint) {
    const config::endpoint_settings& settings = endpoint.settings;
    const replica_tally tally = tally_of(endpoint, replicas);
    return ordered_json{
        {"name", settings.name},
        {"model", settings.model},
        {"replicas", {{"min", settings.replicas.min}, {"max", settings.replicas.max}}},
        {"state", state_of(tally, settings.replicas.min)},
        {"ready", tally.ready},
        {"running", tally.running},
        {"waiting", tally.waiting},
        {"version", endpoint.version},
        {"revision", endpoint.revision},
        {"last_error", or_null(tally.last_error)},
        {"settings", visible_settings(settings, reader)}};
  });
}

std::string encode_settings(const config::endpoint_settings& settings, cluster::admin_role reader) {
  return to_text(visible_settings(settings, reader));
}

} // namespace troupe::transport::admin
