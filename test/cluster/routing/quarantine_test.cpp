#include "cluster/routing/quarantine.hpp"

#include <catch2/catch.hpp>

namespace troupe::cluster {
namespace {

TEST_CASE("blame for one grammar spares the same prompt under another, or under none") {
  const auto under = [](const std::string& grammar) {
    std::vector<engine::sequence_request> sequences(1);
    sequences[0].prompt = {1, 2, 3};
    sequences[0].grammar = grammar;
    return fingerprint_of("chat", 1, sequences);
  };
  quarantine blamed;
  blamed.blame(under("deep"), time_point{});
  CHECK(blamed.time_left(under("deep"), time_point{}).has_value());
  CHECK_FALSE(blamed.time_left(under("flat"), time_point{}).has_value());
  CHECK_FALSE(blamed.time_left(under(""), time_point{}).has_value());
}

} // namespace
} // namespace troupe::cluster
