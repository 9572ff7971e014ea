#include "test/actors/simulation/simulated_cluster.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include <fmt/core.h>

namespace troupe::test::simulation {

simulated_cluster::simulated_cluster(std::uint64_t seed) : outside_world(seed) {
  file.name = "simulated";
  file.endpoints = {{.name = endpoint_name,
                     .model = model_name,
                     .resources = {.memory_bytes = std::uint64_t{1} << 30U},
                     .env = workers::environment()}};
}

node& simulated_cluster::add_node(bool is_controller, bool is_ingress, config::label_set labels) {
  const std::string name = fmt::format("n{}", nodes.size());
  config::node_settings settings{.name = name,
                                 .address = {name, 7400},
                                 .controller = is_controller,
                                 .labels = std::move(labels)};
  if (is_ingress) {
    settings.http = config::host_port{name, 8000};
  }
  file.nodes.push_back(settings);
  ready_.push_back(0);
  return nodes.emplace_back(*this, std::move(settings));
}

void simulated_cluster::pass(duration span) {
  const time_point end = time.now() + span;
  while (time.now() < end) {
    step(end);
  }
}

void simulated_cluster::take_steps(std::size_t count) {
  for (; count > 0; --count) {
    step(time.now() + 100ms);
  }
}

void simulated_cluster::await(duration limit, const std::function<std::string()>& obstacle) {
  const time_point end = time.now() + limit;
  while (time.violations.empty()) {
    const std::string words = obstacle();
    if (words.empty()) {
      return;
    }
    if (time.now() >= end) {
      time.violation(fmt::format("after {} s, {}", limit / 1s, words));
    }
    pass(250ms);
  }
}

void simulated_cluster::await_answers(duration limit) {
  await(limit, [this] {
    const std::optional<std::uint64_t> number = audience.unanswered();
    return number ? fmt::format("request {} has not ended", *number) : "";
  });
}

void simulated_cluster::command(cluster::state_command wish) {
  if (const front_door* door = pick_door()) {
    door->command({.command = std::move(wish),
                   .caller = {"operator", cluster::admin_role::admin},
                   .answer = [this](const cluster::admin_outcome& outcome) {
                     if (!outcome.fault) {
                       time.count("change acknowledged");
                       acknowledged_version =
                           std::max(acknowledged_version, outcome.mark.value().version);
                     }
                   }});
  }
}

node* simulated_cluster::pick_node(const std::function<bool(node&)>& fits) {
  std::vector<node*> fitting;
  for (node& each : nodes) {
    if (fits(each)) {
      fitting.push_back(&each);
    }
  }
  return fitting.empty() ? nullptr : time.pick(fitting);
}

front_door* simulated_cluster::pick_door() {
  node* ingress = pick_node([](node& each) { return each.door().takes_requests(); });
  return ingress != nullptr ? &ingress->door() : nullptr;
}

node& simulated_cluster::node_named(const std::string& name) {
  return *std::ranges::find(nodes, name, &node::name);
}

std::vector<simulated_process*> simulated_cluster::live_workers() {
  std::vector<simulated_process*> all;
  for (node& each : nodes) {
    if (each.is_up()) {
      std::ranges::copy(each.own_workers().alive(), std::back_inserter(all));
    }
  }
  return all;
}

simulated_process* simulated_cluster::find_worker(const engine::kv_peer& name) {
  const std::vector<simulated_process*> all = live_workers();
  const auto found = std::ranges::find(all, name, &simulated_process::name);
  return found == all.end() ? nullptr : *found;
}

void simulated_cluster::step(time_point limit) {
  std::size_t total = 0;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    ready_[index] = nodes[index].wake();
    total += ready_[index];
  }
  if (total == 0) {
    time_point next = std::min(limit, time.next_due());
    for (const node& each : nodes) {
      next = std::min(next, each.next_timer());
    }
    time.advance_to(next);
    return;
  }
  std::size_t actor = time.below(total);
  std::size_t index = 0;
  while (actor >= ready_[index]) {
    actor -= ready_[index++];
  }
  nodes[index].take_turn(actor);
  // A turn takes time, so that timers and frames fall between the turns of one chain of messages.
  time.advance_to(time.now() + time.between(1us, 100us));
}

} // namespace troupe::test::simulation
