#include "test/actors/simulation/transfer_faults.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "cluster/health/hang_judge.hpp"

namespace troupe::test::simulation {
namespace {

/// For faults that are not undone: a little longer than it takes to notice them.
constexpr duration aftermath = engine::transfer_lease + 500ms;

/// A lease counts from the last letter, which may be one renewal old.
duration within_lease(timeline& time) {
  return time.between(1ms, engine::transfer_lease - (2 * engine::lease_renewal));
}

duration past_lease(timeline& time, duration most) {
  return time.between(engine::transfer_lease + engine::lease_renewal, most);
}

duration kill_end(simulated_cluster& cluster, const transfer_victim& victim) {
  cluster.find_worker(victim.worker)->kill();
  return 500ms;
}

/// The partner's that are under way with the victim, by id.
std::set<std::uint64_t> open_transfers(simulated_cluster& cluster, const transfer_victim& victim) {
  std::set<std::uint64_t> ids;
  if (const simulated_process* partner = cluster.find_worker(victim.partner)) {
    for (const engine::transfer_view& each : partner->kv.transfers) {
      if (each.peer == victim.worker && (each.state == engine::transfer_state::waiting ||
                                         each.state == engine::transfer_state::moving)) {
        ids.insert(each.id);
      }
    }
  }
  return ids;
}

/// Its node will kill it and tell the partner, whose leases must have run out before that.
duration freeze_end(simulated_cluster& cluster, const transfer_victim& victim) {
  static constexpr duration last_letter = 200ms;
  static constexpr duration lapse = engine::transfer_lease + engine::lease_renewal + last_letter;
  cluster.find_worker(victim.worker)->is_frozen = true;
  cluster.time.after(last_letter, [&cluster, victim] {
    cluster.time.after(lapse, [&cluster, victim, before = open_transfers(cluster, victim)] {
      const auto is_old = [&](std::uint64_t id) { return before.contains(id); };
      if (std::ranges::any_of(open_transfers(cluster, victim), is_old)) {
        cluster.time.violation("a transfer of " + victim.partner.replica + " outlives its lease");
      }
    });
  });
  return last_letter + lapse;
}

duration pause_end(simulated_cluster& cluster, const transfer_victim& victim, duration outage) {
  cluster.find_worker(victim.worker)->is_frozen = true;
  cluster.time.after(outage, [&cluster, name = victim.worker] {
    // One that was draining may have been let go meanwhile.
    if (simulated_process* worker = cluster.find_worker(name)) {
      worker->thaw();
    }
  });
  return outage;
}

duration pause_end_briefly(simulated_cluster& cluster, const transfer_victim& victim) {
  return pause_end(cluster, victim, within_lease(cluster.time));
}

/// It thaws before its node would kill it.
duration pause_end_past_lease(simulated_cluster& cluster, const transfer_victim& victim) {
  constexpr duration spared = cluster::hang_judge::longest_stop - cluster::examination_interval;
  return pause_end(cluster, victim, past_lease(cluster.time, spared - 50ms));
}

duration kill_host(simulated_cluster& cluster, const transfer_victim& victim) {
  // Not within the turn of one of its own actors.
  cluster.time.after(0s, [&host = cluster.node_named(victim.worker.node)] { host.kill(); });
  return aftermath;
}

duration freeze_host(simulated_cluster& cluster, const transfer_victim& victim) {
  cluster.node_named(victim.worker.node).set_frozen(true);
  return aftermath;
}

duration pause_host(simulated_cluster& cluster, const transfer_victim& victim, duration outage) {
  freeze_host(cluster, victim);
  cluster.time.after(outage,
                     [&host = cluster.node_named(victim.worker.node)] { host.set_frozen(false); });
  return outage;
}

duration pause_host_briefly(simulated_cluster& cluster, const transfer_victim& victim) {
  return pause_host(cluster, victim, within_lease(cluster.time));
}

duration pause_host_past_lease(simulated_cluster& cluster, const transfer_victim& victim) {
  return pause_host(cluster, victim, past_lease(cluster.time, 7s));
}

/// From its partner's node alone, or from all. Blocks still cross, as over a network of their own.
duration cut_host_off(simulated_cluster& cluster, const transfer_victim& victim) {
  const std::string& host = victim.worker.node;
  const bool is_from_all = victim.partner.node == host || cluster.time.one_in(2);
  const duration outage = cluster.time.between(1ms, 7s);
  for (const node& other : cluster.nodes) {
    if (other.name() != host && (is_from_all || other.name() == victim.partner.node)) {
      cluster.links.cut(host, other.name());
      cluster.time.after(outage, [&, host] { cluster.links.mend(host, other.name()); });
    }
  }
  return outage;
}

duration cancel_request(simulated_cluster& cluster, const transfer_victim& victim) {
  cluster.audience.hang_up(victim.request);
  return 500ms;
}

duration kill_courier(simulated_cluster& cluster, const transfer_victim& victim) {
  const actors::actor_tree& tree = cluster.node_named(victim.worker.node).tree();
  const auto is_killed = [&](const cluster::actor_view& actor) {
    return actor.path.ends_with("/kv_courier") && tree.kill(actor.path);
  };
  if (std::ranges::none_of(tree.views(), is_killed)) {
    cluster.time.violation("node " + victim.worker.node + " has no courier to kill");
  }
  return 1s;
}

duration lose_blocks(simulated_cluster& cluster, const transfer_victim& /*victim*/) {
  const duration outage = cluster.time.between(10ms, 1s);
  cluster.site->fabric->loses_blocks = true;
  cluster.time.after(outage, [&cluster] { cluster.site->fabric->loses_blocks = false; });
  return outage;
}

} // namespace

std::span<const transfer_fault> transfer_faults() {
  static constexpr auto all = std::to_array<transfer_fault>({
      {"worker killed", kill_end, fault_toll::worker},
      {"worker frozen for good", freeze_end, fault_toll::frozen_worker},
      {"worker frozen within the lease", pause_end_briefly},
      {"worker frozen past the lease", pause_end_past_lease},
      {"node killed", kill_host, fault_toll::node},
      {"node frozen for good", freeze_host, fault_toll::node},
      {"node frozen within the lease", pause_host_briefly, fault_toll::node},
      {"node frozen past the lease", pause_host_past_lease, fault_toll::node},
      {"partition", cut_host_off, fault_toll::node},
      {"client cancels", cancel_request},
      {"courier killed", kill_courier},
      {"blocks lost", lose_blocks},
  });
  return all;
}

} // namespace troupe::test::simulation
