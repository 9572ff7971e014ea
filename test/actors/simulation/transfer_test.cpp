#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <catch2/catch.hpp>

#include "cluster/health/hang_judge.hpp"
#include "test/actors/simulation/transfer_cluster.hpp"
#include "test/actors/simulation/transfer_run.hpp"

namespace troupe::test::simulation {
namespace {

constexpr std::uint64_t usual_transfer_seeds = 1000;

class transfer_rig : quiet_log, public transfer_cluster {
public:
  explicit transfer_rig(const transfer_layout& layout) : transfer_cluster(1) {
    // A step of a stream, or of a probe, is one token long.
    site->hooks.on_step = [this](const simulated_process& worker, const engine::step_batch& batch) {
      for (const engine::segment& each : batch.segments) {
        prompt_tokens[worker.name] += each.tokens.size() > 1 ? each.tokens.size() : 0;
      }
    };
    start(layout);
    require_no_violation();
  }
  transfer_rig(const transfer_rig&) = delete;
  transfer_rig& operator=(const transfer_rig&) = delete;
  ~transfer_rig() { nodes.clear(); }

  /// The first that the ingress sees in that role.
  simulated_process& worker_for(cluster::replica_role role) {
    const std::vector<cluster::replica_view> replicas = nodes.front().view().value().replicas();
    const auto found = std::ranges::find(replicas, role, &cluster::replica_view::role);
    REQUIRE(found != replicas.end());
    simulated_process* worker = find_worker({found->node, to_string(found->id)});
    REQUIRE(worker != nullptr);
    return *worker;
  }

  void require(duration limit, const std::string& what, const std::function<bool()>& holds) {
    await(limit, [&] { return holds() ? "" : "it is not true that " + what; });
    require_no_violation();
  }

  /// Every answer is that of an undisturbed worker, and nothing is left behind.
  void finish() {
    await_answers(5min);
    await_empty_pools(10s);
    require_no_violation();
    for (const char* verdict : {"replica_hung", "replica_frozen", "replica_slow"}) {
      CAPTURE(verdict);
      CHECK_FALSE(time.counts.contains(verdict));
    }
  }

  /// That each worker has computed, be it for the first time or again.
  std::map<engine::kv_peer, std::size_t> prompt_tokens;

private:
  void require_no_violation() const {
    INFO(fmt::format("{}", fmt::join(time.transcript, "\n")));
    REQUIRE(time.violations.empty());
  }
};

TEST_CASE("no fault at any stage of a transfer changes an answer or keeps a block", "[transfers]") {
  const seed_range seeds = wanted_seeds(usual_transfer_seeds);
  run_counts counts = check_seeds(seeds, run_transfer_seed);
  const bool is_full_round = seeds.size() >= transfer_plans().size();
  for (const transfer_plan& plan : transfer_plans()) {
    INFO(plan.name());
    const bool has_struck = counts.erase(plan.name()) > 0;
    CHECK((has_struck || !is_full_round));
  }
  print_counts(counts);
  if (is_full_round) {
    for (const char* what :
         {"struck within a node", "struck across nodes", "moved by a drain",
          "moved by a scale-down", "prefill transfer failed", "prefix transfer failed",
          "precopy transfer failed", "migration transfer failed", "request left by its client",
          "replica_frozen"}) {
      INFO(what);
      CHECK(counts[what] > 0);
    }
  }
}

TEST_CASE("one seed gives one run of a transfer", "[transfers]") {
  const quiet_log quiet;
  const std::uint64_t seed = wanted_seeds(usual_transfer_seeds).first;
  const bool is_replayed = run_transfer_seed(seed).transcript == run_transfer_seed(seed).transcript;
  CHECK(is_replayed);
}

TEST_CASE("a worker's death ends its own links and no others", "[transfers]") {
  const std::uint32_t hosts = GENERATE(1U, 4U);
  const auto role = GENERATE(cluster::replica_role::prefill, cluster::replica_role::decode);
  CAPTURE(hosts, role);
  transfer_rig rig({.hosts = hosts, .decoders = 2, .prefillers = 2});
  const std::vector<simulated_process*> all = rig.live_workers();
  rig.require(5min, "each decoder has a link to each prefiller", [&] {
    if (rig.audience.unanswered()) {
      return false;
    }
    if (std::ranges::all_of(all, [](const auto* each) { return each->kv.links.size() == 2; })) {
      return true;
    }
    for (std::uint32_t count = 1 + rig.time.below(3); count > 0; --count) {
      rig.send({.prompt = rig.new_prompt(300)});
    }
    return false;
  });
  rig.finish();
  simulated_process& victim = rig.worker_for(role);
  std::map<simulated_process*, std::vector<engine::kv_link_view>> links_before;
  for (simulated_process* each : all) {
    links_before[each] = each->kv.links;
  }
  links_before.erase(&victim);

  victim.kill();
  rig.pass(5s);
  std::size_t partners = 0;
  for (auto& [survivor, links] : links_before) {
    CAPTURE(survivor->name.replica);
    const std::size_t lost =
        std::erase_if(links, [&](const auto& link) { return link.peer == victim.name; });
    partners += lost;
    CHECK(survivor->lost_peers == std::vector(lost, victim.name));
    CHECK(survivor->kv.links == links);
    CHECK(links.at(0).bytes_sent + links.at(0).bytes_received > 0);
  }
  CHECK(partners == 2);
}

TEST_CASE("a drained replica hands its streams over with their blocks, and ends", "[transfers]") {
  const bool is_by_signal = GENERATE(false, true);
  CAPTURE(is_by_signal);
  constexpr std::uint32_t stream_tokens = 600;
  transfer_rig rig({.hosts = 2, .has_front_node = true});
  const engine::kv_peer old = rig.worker_for(cluster::replica_role::both).name;
  std::vector<std::uint64_t> streams;
  for (const std::uint32_t choices : {1U, 2U, 1U}) {
    streams.push_back(
        rig.send({.prompt = rig.new_prompt(300), .max_tokens = stream_tokens, .choices = choices}));
    rig.await_output(streams.back(), 5s);
  }
  const std::size_t computed = rig.prompt_tokens[old];

  if (is_by_signal) {
    rig.node_named(old.node).stop();
  } else {
    rig.command(cluster::set_drain{old.node, cluster::drain_mode::gentle});
  }
  rig.require(1min, "the old worker has ended", [&] { return rig.find_worker(old) == nullptr; });
  for (const std::uint64_t stream : streams) {
    CHECK(rig.tokens_of(stream) < stream_tokens / 5);
  }
  rig.finish();
  CHECK(rig.prompt_tokens[old] == computed);
  CHECK(rig.prompt_tokens.at(rig.worker_for(cluster::replica_role::both).name) == 0);
  CHECK(rig.time.counts["request answered"] == streams.size());
}

TEST_CASE("a prefill replica decodes while no decoder can, and then gives its streams back",
          "[transfers]") {
  // Neither host has room for a second replica.
  transfer_rig rig({.hosts = 2, .has_front_node = true, .prefillers = 1, .gibibytes_each = 10});
  const simulated_process& prefiller = rig.worker_for(cluster::replica_role::prefill);
  node& decoders_host = rig.node_named(rig.worker_for(cluster::replica_role::decode).name.node);
  const std::uint64_t resumed = rig.send({.prompt = rig.new_prompt(300), .max_tokens = 900});
  rig.await_output(resumed, 5s);

  decoders_host.kill();
  rig.require(20s, "the prefill replica has the stream",
              [&] { return prefiller.load.running > 0; });
  rig.require(20s, "it has changed its role",
              [&] { return rig.time.counts.contains("role_changed"); });
  const std::uint64_t fresh =
      rig.send({.prompt = rig.new_prompt(300), .max_tokens = 900, .choices = 2});
  rig.await_output(fresh, 5s);
  rig.await_output(resumed, 5s);
  CHECK(&rig.worker_for(cluster::replica_role::both) == &prefiller);
  CHECK(prefiller.load.running == 3);

  decoders_host.start();
  rig.require(20s, "the streams have left", [&] { return prefiller.load.running == 0; });
  const simulated_process& decoder = rig.worker_for(cluster::replica_role::decode);
  CHECK(&rig.worker_for(cluster::replica_role::prefill) == &prefiller);
  CHECK(decoder.load.running == 3);
  rig.finish();
  CHECK(rig.prompt_tokens.at(decoder.name) == 0);
  CHECK(rig.time.counts["request answered"] == 2);
}

TEST_CASE("a long queue at a prefill replica gets no worker killed", "[transfers]") {
  transfer_rig rig({.hosts = 2,
                    .prefillers = 1,
                    .kv_blocks = 200,
                    .pace = "slow_token_ms=10",
                    .targets = {.first_token_seconds = 600}});
  const simulated_process& decoder = rig.worker_for(cluster::replica_role::decode);
  // Beside many streams every prompt is worth splitting. They end early, so the decoder waits
  // first while it steps and then while it is idle.
  const std::uint64_t streams =
      rig.send({.prompt = rig.new_prompt(4), .max_tokens = 40, .choices = 32});
  rig.require(30s, "all streams have begun", [&] { return rig.tokens_of(streams) > 32; });
  const std::size_t computed = rig.prompt_tokens[decoder.name];
  const time_point queued_at = rig.time.now();
  for (int count = 0; count < 16; ++count) {
    rig.send({.prompt = rig.new_prompt(500)});
  }
  rig.finish();
  CHECK(rig.time.now() - queued_at > 15 * cluster::hang_judge::least_patience);
  CHECK(rig.prompt_tokens[decoder.name] == computed);
  CHECK(rig.time.counts["prefill transfer done"] == 16);
  CHECK_FALSE(rig.time.counts.contains("replica_failed"));
}

} // namespace
} // namespace troupe::test::simulation
