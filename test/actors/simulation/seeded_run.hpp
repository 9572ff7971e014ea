#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace troupe::test::simulation {

struct run_report {
  /// Faults, requests and the nodes' events, each with its virtual time.
  std::vector<std::string> transcript;
  std::vector<std::string> violations;
  /// By kind of event, of fault, and of a request's end.
  std::map<std::string, std::uint64_t> counts;
};

/// Starts a cluster, strikes it with faults under load, lets it heal, and has it serve. All that
/// happens follows from the seed.
run_report run_seed(std::uint64_t seed);

} // namespace troupe::test::simulation
