#include "test/actors/simulation/simulated_cluster.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace troupe::test::simulation {

simulated_cluster::simulated_cluster(std::uint64_t seed) : outside_world(seed) {
  const std::uint32_t size = 3 + time.below(3);
  const std::uint32_t controllers = time.one_in(5) ? 1 : 3;
  const std::uint32_t replicas = 1 + time.below(4);
  file.name = "simulated";
  file.endpoints = {{.name = endpoint_name,
                     .model = model_name,
                     .replicas = {replicas, replicas},
                     .resources = {.memory_bytes = std::uint64_t{1} << 30U},
                     .env = workers::environment()}};
  for (std::uint32_t index = 0; index < size; ++index) {
    const std::string name = fmt::format("n{}", index);
    config::node_settings settings{
        .name = name, .address = {name, 7400}, .controller = index < controllers};
    if (index + 1 == size || time.one_in(2)) {
      settings.http = config::host_port{name, 8000};
    }
    file.nodes.push_back(settings);
    time.after(time.between(0s, 1s),
               [&each = nodes.emplace_back(*this, settings)] { each.start(); });
  }
  ready_.resize(size);
  time.note(fmt::format("{} nodes, {} controllers, {} replicas", size, controllers, replicas));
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
