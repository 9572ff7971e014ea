#include <catch2/catch.hpp>

#include "test/cluster/routing/priced_cluster.hpp"

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;

/// Sends prompts until one is refused, and serves the others after `delay`. Returns their number.
std::uint64_t admit_and_serve(priced_cluster& rig, duration delay) {
  const std::uint64_t first = rig.requests;
  while (!rig.route({.tokens = 250}).ends_with("refused")) {
  }
  const std::uint64_t refused = rig.requests - 1;
  rig.pass(delay);
  for (std::uint64_t request = first; request < refused; ++request) {
    rig.output(request);
    rig.finish(request);
  }
  return refused - first;
}

TEST_CASE("after late first tokens fewer requests are let in, until that is long past") {
  priced_cluster rig(1, {10, 1});
  const std::uint64_t usual = admit_and_serve(rig, 11s);
  // By then the pace of that line is forgotten.
  rig.pass(90s);
  CHECK(admit_and_serve(rig, 0s) < usual * 4 / 5);
  rig.pass(30min);
  CHECK(admit_and_serve(rig, 0s) == usual);
}

TEST_CASE("after slow answers a replica's streams are given more slack") {
  const bool are_slow = GENERATE(false, true);
  priced_cluster rig(1, {20, 20});
  for (std::uint64_t request = 0; request < 20; ++request) {
    rig.route({.tokens = 10, .output = 11});
    rig.output(request);
    rig.pass(are_slow ? 600ms : 400ms);
    rig.output(request, 10);
    rig.finish(request);
  }
  rig.route({.tokens = 10, .output = 50});
  rig.output(20);
  CHECK(rig.route({.tokens = 1000}) == (are_slow ? "" : "21 to 0"));
}

} // namespace
} // namespace troupe::cluster
