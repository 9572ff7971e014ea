#include "test/actors/simulation/seeds.hpp"

#include <cstdlib>
#include <iostream>

#include <catch2/catch.hpp>

namespace troupe::test::simulation {

seed_range wanted_seeds(std::uint64_t usual) {
  const char* variable = std::getenv("TROUPE_SEEDS");
  if (variable == nullptr) {
    return {1, usual};
  }
  const std::string range = variable;
  return {std::stoull(range), std::stoull(range.substr(range.find('-') + 1))};
}

run_counts check_seeds(seed_range seeds, const std::function<run_report(std::uint64_t)>& run) {
  REQUIRE(seeds.first <= seeds.last);
  const quiet_log quiet;
  run_counts counts;
  for (std::uint64_t seed = seeds.first; seed <= seeds.last; ++seed) {
    INFO("replay it with TROUPE_SEEDS=" << seed);
    const run_report report = run(seed);
    if (seeds.size() == 1) {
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
  return counts;
}

void print_counts(const run_counts& counts) {
  for (const auto& [what, count] : counts) {
    std::cout << count << '\t' << what << '\n';
  }
}

} // namespace troupe::test::simulation
