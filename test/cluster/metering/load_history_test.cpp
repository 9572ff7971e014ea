#include "cluster/metering/load_history.hpp"

#include <catch2/catch.hpp>

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;

cluster_view view_with_chat() {
  const std::vector<replica_view> replicas{
      {.id = {"chat", 0}, .state = replica_state::ready, .load = {.running = 3}},
      {.id = {"chat", 1}, .state = replica_state::starting}};
  return {.self = "a",
          .order = node_order{.desired = {.endpoints = {{{.name = "chat"}}}}},
          .nodes = {{{.settings = {.name = "a"}, .replicas = replicas}, node_state::up}}};
}

TEST_CASE("a sample has the rates and latencies since the one before") {
  load_history history;
  history.follow(view_with_chat(), time_point(0s), 100s);
  latency_table latencies;
  for (int count = 0; count < 10; ++count) {
    latencies["chat"].first_token.add(0.7);
  }
  history.count(std::vector<usage_row>{{{0, "ads", "chat"}, {.completed = 10, .limited = 2}}},
                latencies);
  history.follow(view_with_chat(), time_point(1s), 101s);
  history.follow(view_with_chat(), time_point(4s), 104s);

  const std::vector<load_sample> samples = history.of("chat");
  REQUIRE(samples.size() == 2);
  CHECK_FALSE(samples[0].first_token_p50);
  CHECK(samples[1].unix_time == 104s);
  CHECK(samples[1].requests_per_second == 3);
  CHECK(samples[1].refused_per_second == 0.5);
  CHECK(samples[1].first_token_p50.value() == Approx(0.75));
  CHECK(samples[1].first_token_p95.value() == Approx(0.975));
  CHECK(samples[1].running == 3);
  CHECK(samples[1].ready_replicas == 1);
}

TEST_CASE("the history is bounded, and ends with its endpoint") {
  load_history history;
  time_point now;
  for (std::size_t count = 0; count < 2 * load_history::most_samples; ++count) {
    history.follow(view_with_chat(), now += load_history::step, {});
  }
  CHECK(history.of("chat").size() == load_history::most_samples);
  history.follow({}, now + load_history::step, {});
  CHECK(history.of("chat").empty());
}

} // namespace
} // namespace troupe::cluster
