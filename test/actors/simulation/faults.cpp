#include "test/actors/simulation/faults.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/core.h>

namespace troupe::test::simulation {
namespace {

/// Half of them end before anyone would call a node down.
duration draw_outage(timeline& time) {
  return time.between(0s, time.one_in(2) ? 3s : longest_fault);
}

void announce(timeline& time, const std::string& kind, const std::string& subject) {
  time.note(fmt::format("FAULT {}: {}", kind, subject));
  time.count("fault: " + kind);
}

void for_a_while(timeline& time, const std::string& kind, const std::string& subject,
                 std::function<void()> undo) {
  const duration outage = draw_outage(time);
  announce(time, kind, fmt::format("{}, for {} ms", subject, outage / 1ms));
  time.after(outage, std::move(undo));
}

void kill_worker(simulated_cluster& cluster, node& victim) {
  announce(cluster.time, "worker killed", victim.name());
  victim.own_workers().kill_one();
}

void freeze_worker(simulated_cluster& cluster, node& victim) {
  announce(cluster.time, "worker frozen", victim.name());
  victim.own_workers().freeze_one();
}

void kill_actor(simulated_cluster& cluster, node& victim) {
  if (const auto actors = victim.tree().views(); !actors.empty()) {
    const std::string& path = cluster.time.pick(actors).path;
    if (victim.tree().kill(path)) {
      announce(cluster.time, "actor killed", victim.name() + " " + path);
    }
  }
}

void freeze_actor(simulated_cluster& cluster, node& victim) {
  const duration outage = cluster.time.between(0s, 7s);
  announce(cluster.time, "actor frozen", fmt::format("{}, for {} ms", victim.name(), outage / 1ms));
  victim.freeze_an_actor(outage);
}

void kill_node(simulated_cluster& cluster, node& victim) {
  for_a_while(cluster.time, "node killed", victim.name(), [&victim] { victim.start(); });
  victim.kill();
}

void start_once_down(timeline& time, node& victim) {
  if (victim.is_stopping()) {
    time.after(1s, [&] { start_once_down(time, victim); });
  } else {
    victim.start();
  }
}

void stop_node(simulated_cluster& cluster, node& victim) {
  for_a_while(cluster.time, "node stopped", victim.name(),
              [&] { start_once_down(cluster.time, victim); });
  victim.stop();
}

void freeze_node(simulated_cluster& cluster, node& victim) {
  for_a_while(cluster.time, "node frozen", victim.name(), [&victim] { victim.set_frozen(false); });
  victim.set_frozen(true);
}

void break_link(simulated_cluster& cluster, node& victim) {
  const std::string& peer = cluster.time.pick(cluster.nodes).name();
  announce(cluster.time, "link broken", victim.name() + " to " + peer);
  cluster.links.break_link(victim.name(), peer);
}

/// Both ends still reach all others, and the store.
void cut_one_pair(simulated_cluster& cluster, node& victim) {
  const std::string& peer = cluster.time.pick(cluster.nodes).name();
  for_a_while(cluster.time, "pair cut", victim.name() + " from " + peer,
              [&] { cluster.links.mend(victim.name(), peer); });
  cluster.links.cut(victim.name(), peer);
}

void partition(simulated_cluster& cluster, node& victim) {
  const std::set<std::string> island{victim.name(), cluster.time.pick(cluster.nodes).name()};
  const auto apply = [&cluster, island](auto to_links, auto to_store) {
    for (const std::string& inside : island) {
      (cluster.records.*to_store)(inside);
      for (const node& other : cluster.nodes) {
        if (!island.contains(other.name())) {
          (cluster.links.*to_links)(inside, other.name());
        }
      }
    }
  };
  for_a_while(cluster.time, "partition", *island.begin() + " and " + *island.rbegin(),
              [apply] { apply(&network::mend, &store::reconnect); });
  apply(&network::cut, &store::disconnect);
}

void lose_quorum(simulated_cluster& cluster, node& /*victim*/) {
  for_a_while(cluster.time, "store down", "for all", [&cluster] {
    for (const node& each : cluster.nodes) {
      cluster.records.reconnect(each.name());
    }
  });
  for (const node& each : cluster.nodes) {
    cluster.records.disconnect(each.name());
  }
}

void scale(simulated_cluster& cluster, node& /*victim*/) {
  const std::uint32_t replicas = 1 + cluster.time.below(cluster.endpoint().split ? 2 : 5);
  cluster::scale_target target{{replicas, replicas}};
  std::string words = std::to_string(replicas);
  if (cluster.endpoint().split) {
    const std::uint32_t prefillers = cluster.time.below(3);
    target = {{}, {{prefillers, prefillers}}, {{replicas, replicas}}};
    words += fmt::format(" and {} to prefill", prefillers);
  }
  announce(cluster.time, "scaled", words);
  cluster.command(cluster::scale_endpoint{endpoint_name, target});
}

void roll(simulated_cluster& cluster, node& /*victim*/) {
  announce(cluster.time, "endpoint restarted", endpoint_name);
  cluster.command(cluster::restart_endpoint{endpoint_name});
}

/// The leader gives orders that are still on their way when its successor's arrive.
void overtake_leader(simulated_cluster& cluster, node& /*victim*/) {
  const std::optional<std::string> leader = cluster.records.leader();
  if (!leader) {
    return;
  }
  announce(cluster.time, "leader overtaken", *leader);
  cluster.links.set_lag(*leader, cluster.time.between(1s, 3s));
  cluster.time.after(2s, [&cluster, leader] { cluster.links.set_lag(*leader, 0s); });
  cluster.time.after(200ms, [&cluster] { cluster.records.revoke_lease(); });
  scale(cluster, cluster.nodes.front());
}

struct fault {
  void (*strike)(simulated_cluster&, node&);
  std::uint32_t weight = 1;
};

constexpr auto all_faults = std::to_array<fault>({
    {kill_worker, 2},
    {freeze_worker},
    {kill_actor, 5},
    {freeze_actor, 4},
    {kill_node, 2},
    {stop_node},
    {freeze_node, 2},
    {break_link},
    {cut_one_pair},
    {partition},
    {lose_quorum},
    {scale},
    {roll},
    {overtake_leader, 2},
});

const fault& draw_fault(timeline& time) {
  constexpr std::uint32_t heaviest = std::ranges::max(all_faults, {}, &fault::weight).weight;
  while (true) {
    if (const fault& drawn = time.pick(all_faults); time.below(heaviest) < drawn.weight) {
      return drawn;
    }
  }
}

} // namespace

void strike(simulated_cluster& cluster) {
  const std::optional<std::string> leader = cluster.records.leader();
  const bool aims_at_leader = leader && cluster.time.one_in(4);
  node* victim = cluster.pick_node([&](const node& each) {
    return each.is_awake() && !each.is_stopping() && (!aims_at_leader || each.name() == leader);
  });
  if (victim != nullptr) {
    draw_fault(cluster.time).strike(cluster, *victim);
  }
}

} // namespace troupe::test::simulation
