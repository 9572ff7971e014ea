#include "test/actors/simulation/seeded_run.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "cluster/routing/route_target.hpp"
#include "config/replica_counts.hpp"
#include "test/actors/simulation/convergence.hpp"
#include "test/actors/simulation/faults.hpp"
#include "test/support/sequences.hpp"

namespace troupe::test::simulation {
namespace {

constexpr duration storm_time = 25s;

/// Three to five nodes. One endpoint in three has prefill replicas.
void lay_out(simulated_cluster& cluster) {
  timeline& time = cluster.time;
  const std::uint32_t size = 3 + time.below(3);
  const std::uint32_t controllers = time.one_in(5) ? 1 : 3;
  const std::uint32_t prefillers = time.one_in(3) ? 1 + time.below(2) : 0;
  const std::uint32_t replicas = 1 + time.below(prefillers > 0 ? 2 : 4);
  cluster.endpoint().replicas = {replicas, replicas};
  // A full step takes as long as the workers' pace.
  cluster.site->costs = {.step_seconds = 0.09, .token_seconds = 0.01 / 128, .step_tokens = 128};
  if (prefillers > 0) {
    config::set_split(cluster.endpoint(), {{prefillers, prefillers}, {replicas, replicas}});
  }
  for (std::uint32_t index = 0; index < size; ++index) {
    node& added = cluster.add_node(index < controllers, index + 1 == size || time.one_in(2));
    time.after(time.between(0s, 1s), [&added] { added.start(); });
  }
  time.note(fmt::format("{} nodes, {} controllers, {} replicas and {} to prefill", size,
                        controllers, replicas, prefillers));
}

/// What the requests of one run may have.
struct request_mix {
  bool has_poison = false;
  bool has_long_prompts = false;
};

/// Worth splitting, and with one of a few starts, which are worth pulling.
std::vector<engine::token_id> draw_long_prompt(timeline& time) {
  const std::uint32_t shared_tokens = time.below(400);
  const std::vector<engine::token_id> start = text(shared_tokens, time.below(3));
  const std::uint32_t own_tokens = 1 + time.below(300);
  return joined(start, text(own_tokens, static_cast<std::uint32_t>(time.draw())));
}

request_plan draw_request(timeline& time, bool may_be_poison) {
  if (may_be_poison && time.one_in(25)) {
    static constexpr std::array kinds{poison::crash, poison::hang, poison::stall};
    time.count("poison sent");
    return {.holds = time.pick(kinds)};
  }
  if (time.one_in(6)) {
    // Long enough to show, should its worker not be told that the client has left.
    return {.max_tokens = 250, .patience = time.between(0s, time.one_in(4) ? 5ms : 4s)};
  }
  return {.max_tokens = 1 + time.below(60),
          .choices = time.one_in(4) ? 3U : 1U,
          .has_stop_strings = time.one_in(3)};
}

void send_requests(simulated_cluster& cluster, time_point end, request_mix mix) {
  if (cluster.time.now() >= end) {
    return;
  }
  if (front_door* door = cluster.pick_door()) {
    request_plan plan = draw_request(cluster.time, mix.has_poison);
    if (mix.has_long_prompts && cluster.time.one_in(3)) {
      plan.prompt = draw_long_prompt(cluster.time);
    }
    cluster.audience.send(*door, plan);
  }
  cluster.time.after(cluster.time.between(0s, 800ms),
                     [&cluster, end, mix] { send_requests(cluster, end, mix); });
}

void storm(simulated_cluster& cluster) {
  timeline& time = cluster.time;
  const time_point end = time.now() + storm_time;
  const duration longest_calm = time.between(1s, 5s);
  send_requests(cluster, end,
                {.has_poison = time.one_in(4),
                 .has_long_prompts = cluster.endpoint().split || time.one_in(2)});
  while (time.now() < end && time.violations.empty()) {
    // Some faults strike while the one before is still being dealt with.
    if (!time.one_in(3)) {
      cluster.pass(time.between(0s, longest_calm));
    }
    cluster.take_steps(time.below(40));
    strike(cluster);
  }
}

void await_rest(simulated_cluster& cluster, duration limit) {
  cluster.await(limit, [&] {
    const std::string disagreement = find_disagreement(cluster);
    return disagreement.empty() ? find_leak(cluster) : disagreement;
  });
}

/// A router's counters show in its choices: with none left over, it spreads equal requests evenly.
void serve_evenly(simulated_cluster& cluster, node& ingress) {
  constexpr std::size_t share = 2;
  await_rest(cluster, 30s);
  if (!cluster.time.violations.empty()) {
    return;
  }
  std::vector<cluster::replica_view> replicas = ingress.view().value().replicas();
  std::erase_if(replicas,
                [](const auto& each) { return each.role == cluster::replica_role::prefill; });
  std::vector<std::uint64_t> numbers;
  while (numbers.size() < share * replicas.size()) {
    const auto prompt = text(30, static_cast<std::uint32_t>(cluster.time.draw()));
    numbers.push_back(cluster.audience.send(ingress.door(), {.prompt = prompt, .max_tokens = 3}));
  }
  cluster.await_answers(2s);
  std::map<std::string, std::size_t> served;
  for (const std::uint64_t number : numbers) {
    ++served[cluster.audience.at(number).replica];
  }
  for (const auto& [replica, count] : served) {
    if (count != share) {
      cluster.time.violation(fmt::format("node {} has given {} of {} requests to {} of {} replicas",
                                         ingress.name(), count, numbers.size(), replica,
                                         replicas.size()));
    }
  }
}

/// Whatever has befallen its node and its watchers, a sound worker is left alone.
void check_verdicts(timeline& time) {
  const auto has_any = [&](std::initializer_list<const char*> kinds) {
    return std::ranges::any_of(kinds, [&](const char* kind) { return time.counts.contains(kind); });
  };
  if (has_any({"replica_hung", "replica_frozen", "replica_slow"}) &&
      !has_any(
          {"poison sent", "fault: worker frozen", "frozen: simulated_worker", "frozen: tap"})) {
    time.violation("a sound worker was killed or drained on suspicion");
  }
}

} // namespace

run_report run_seed(std::uint64_t seed) {
  simulated_cluster cluster(seed);
  timeline& time = cluster.time;
  lay_out(cluster);
  // Some storms meet a cluster that is still forming.
  cluster.pass(time.between(1s, 4s));
  storm(cluster);
  cluster.pass(longest_fault);
  time.note("the faults are over");
  cluster.await_answers(5min);
  await_rest(cluster, 1min);
  cluster.pass(cluster::target_doubt_time);
  for (node& each : cluster.nodes) {
    if (each.door().is_open) {
      serve_evenly(cluster, each);
    }
  }
  await_rest(cluster, 30s);
  cluster.nodes.clear();
  check_verdicts(time);
  return {time.transcript, time.violations, time.counts};
}

} // namespace troupe::test::simulation
