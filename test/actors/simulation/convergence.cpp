#include "test/actors/simulation/convergence.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "cluster/routing/relay_session.hpp"
#include "config/replica_counts.hpp"

namespace troupe::test::simulation {
namespace {

std::string find_fault_in_view(const cluster::cluster_view& view, const store& records) {
  if (!view.leader || view.leader != records.leader()) {
    return "does not follow the holder of the lease";
  }
  if (view.desired() != records.state()) {
    return "does not have the stored state";
  }
  for (const cluster::node_view& peer : view.nodes) {
    if (peer.state != cluster::node_state::up) {
      return fmt::format("takes {} to be {}", peer.name(), to_string(peer.state));
    }
    if (peer.status.leads_in_term && peer.name() != view.leader) {
      return fmt::format("sees {} lead too", peer.name());
    }
  }
  const cluster::endpoint_record& endpoint = view.desired().endpoints.at(0);
  const std::vector<cluster::replica_view> replicas = view.replicas();
  for (const cluster::replica_view& replica : replicas) {
    if (replica.state != cluster::replica_state::ready || replica.revision != endpoint.revision) {
      return fmt::format("sees {} on {} {} in revision {} of {}", to_string(replica.id),
                         replica.node, to_string(replica.state), replica.revision,
                         endpoint.revision);
    }
  }
  if (replicas.size() != endpoint.settings.replicas.min) {
    return fmt::format("sees {} replicas of {}", replicas.size(), endpoint.settings.replicas.min);
  }
  const auto prefillers =
      std::ranges::count(replicas, cluster::replica_role::prefill, &cluster::replica_view::role);
  if (prefillers != config::wanted_prefillers(endpoint.settings)) {
    return fmt::format("sees {} prefill replicas of {}", prefillers,
                       config::wanted_prefillers(endpoint.settings));
  }
  if (std::ranges::adjacent_find(replicas, {}, &cluster::replica_view::id) != replicas.end()) {
    return "sees two replicas with one id";
  }
  return {};
}

std::string find_leak_in(node& subject) {
  const cluster::node_status own = subject.view().value().own();
  const workers& processes = subject.own_workers();
  if (subject.door().streams > 0 || processes.sequences() > 0) {
    return fmt::format("holds {} streams, and its workers {} sequences", subject.door().streams,
                       processes.sequences());
  }
  for (const cluster::replica_view& replica : own.replicas) {
    const engine::replica_load& load = replica.load;
    if (load.running + load.waiting + load.kv_blocks_held + load.transfers > 0) {
      return "reports a load on " + to_string(replica.id);
    }
  }
  if (processes.alive().size() != own.replicas.size()) {
    return fmt::format("has {} workers for {} replicas", processes.alive().size(),
                       own.replicas.size());
  }
  const std::vector<cluster::actor_view> tree = subject.tree().views();
  if (const auto idle = std::ranges::find(tree, false, &cluster::actor_view::is_running);
      idle != tree.end()) {
    return "has not restarted " + idle->path;
  }
  // The tree lists each replica as if it were an actor, and does not list the node's supervisor.
  const std::size_t expected =
      tree.size() - own.replicas.size() + 1 + (processes.alive().size() * workers::actors_each);
  if (subject.running_actors() != expected) {
    return fmt::format("runs {} actors in place of {}", subject.running_actors(), expected);
  }
  return {};
}

} // namespace

std::string find_disagreement(simulated_cluster& cluster) {
  std::optional<std::vector<cluster::replica_view>> agreed;
  for (const node& each : cluster.nodes) {
    const auto view = each.is_awake() ? each.view() : std::nullopt;
    if (!view) {
      return "node " + each.name() + " does not run";
    }
    if (const std::string words = find_fault_in_view(*view, cluster.records); !words.empty()) {
      return fmt::format("node {} {}", each.name(), words);
    }
    if (agreed && *agreed != view->replicas()) {
      return "node " + each.name() + " sees other replicas than the node before it";
    }
    agreed = view->replicas();
  }
  if (cluster.records.state().version < cluster.acknowledged_version) {
    return "the store lacks a change that was acknowledged";
  }
  return {};
}

std::string find_leak(simulated_cluster& cluster) {
  for (node& each : cluster.nodes) {
    if (const std::string words = find_leak_in(each); !words.empty()) {
      return fmt::format("node {} {}", each.name(), words);
    }
  }
  if (cluster.time.now() - cluster.links.last_relayed() < 2 * cluster::session_tick) {
    return "a relay keeps a session going";
  }
  return {};
}

} // namespace troupe::test::simulation
