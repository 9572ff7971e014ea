#include <cstdlib>
#include <iostream>
#include <string>

#include <spdlog/spdlog.h>
#include <catch2/catch.hpp>

#include "test/actors/simulation/seeded_run.hpp"

namespace troupe::test::simulation {
namespace {

constexpr std::uint64_t usual_seeds = 30;

struct seed_range {
  std::uint64_t first = 1;
  std::uint64_t last = usual_seeds;
};

/// `TROUPE_SEEDS` is one seed, such as `17`, or a range, such as `1-500`.
seed_range wanted_seeds() {
  const char* variable = std::getenv("TROUPE_SEEDS");
  if (variable == nullptr) {
    return {};
  }
  const std::string text = variable;
  return {std::stoull(text), std::stoull(text.substr(text.find('-') + 1))};
}

/// The nodes' events are in the transcript, with their virtual times.
run_report run_quietly(std::uint64_t seed) {
  const spdlog::level::level_enum level = spdlog::get_level();
  spdlog::set_level(spdlog::level::off);
  run_report report = run_seed(seed);
  spdlog::set_level(level);
  return report;
}

TEST_CASE("a cluster keeps its promises through seeded faults", "[simulation]") {
  const auto [first, last] = wanted_seeds();
  REQUIRE(first <= last);
  std::map<std::string, std::uint64_t> counts;
  for (std::uint64_t seed = first; seed <= last; ++seed) {
    INFO("replay it with TROUPE_SEEDS=" << seed);
    const run_report report = run_quietly(seed);
    if (first == last) {
      for (const std::string& line : report.transcript) {
        std::cout << line << '\n';
      }
    }
    const std::string violation = report.violations.empty() ? "" : report.violations.front();
    CHECK_THAT(violation, Catch::Equals(""));
    for (const auto& [what, count] : report.counts) {
      counts[what] += count;
    }
  }
  for (const auto& [what, count] : counts) {
    std::cout << count << '\t' << what << '\n';
  }
  const std::uint64_t runs = last - first + 1;
  if (runs >= usual_seeds) {
    CHECK(counts["request answered"] > 30 * runs);
    CHECK(counts["stream resumed"] > 5 * runs);
    CHECK(counts["leader_elected"] > 2 * runs);
    for (const char* what : {"order_refused", "request left by its client", "replica_adopted",
                             "replica_lost", "replica_frozen", "input_quarantined", "actor_failed",
                             "node drained", "change acknowledged"}) {
      INFO(what);
      CHECK(counts[what] > 0);
    }
  }
}

TEST_CASE("one seed gives one run", "[simulation]") {
  const std::uint64_t seed = wanted_seeds().first;
  const bool is_replayed = run_quietly(seed).transcript == run_quietly(seed).transcript;
  CHECK(is_replayed);
}

} // namespace
} // namespace troupe::test::simulation
