#include <catch2/catch.hpp>

#include "test/actors/simulation/seeded_run.hpp"

namespace troupe::test::simulation {
namespace {

constexpr std::uint64_t usual_seeds = 30;

TEST_CASE("a cluster keeps its promises through seeded faults", "[simulation]") {
  const seed_range seeds = wanted_seeds(usual_seeds);
  run_counts counts = check_seeds(seeds, run_seed);
  print_counts(counts);
  const std::uint64_t runs = seeds.size();
  if (runs >= usual_seeds) {
    CHECK(counts["request answered"] > 30 * runs);
    CHECK(counts["stream resumed"] > 5 * runs);
    CHECK(counts["leader_elected"] > 2 * runs);
    for (const char* what :
         {"order_refused", "request left by its client", "replica_adopted", "replica_lost",
          "replica_frozen", "input_quarantined", "actor_failed", "node drained",
          "change acknowledged", "role_changed", "prefill transfer done", "prefix transfer done",
          "migration transfer done"}) {
      INFO(what);
      CHECK(counts[what] > 0);
    }
  }
}

TEST_CASE("one seed gives one run", "[simulation]") {
  const quiet_log quiet;
  const std::uint64_t seed = wanted_seeds(usual_seeds).first;
  const bool is_replayed = run_seed(seed).transcript == run_seed(seed).transcript;
  CHECK(is_replayed);
}

} // namespace
} // namespace troupe::test::simulation
