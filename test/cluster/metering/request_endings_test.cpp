#include <catch2/catch.hpp>

#include "cluster/metering/request_endings.hpp"

namespace troupe::cluster {
namespace {

TEST_CASE("a latency on a bound counts in that bound's bucket") {
  latency_counts counts;
  for (const double seconds : {0.0, latency_bounds.front(), 0.0011, latency_bounds.back() + 1}) {
    counts.add(seconds);
  }
  CHECK(counts.buckets[0] == 2);
  CHECK(counts.buckets[1] == 1);
  CHECK(counts.buckets.back() == 1);
}

TEST_CASE("only what a client has waited for counts as a latency") {
  request_endings endings;
  endings.add({.endpoint = "refused", .seconds = 1, .outcome = request_outcome::limited});
  endings.add({.endpoint = "chat",
               .first_token_seconds = 2,
               .seconds = 3,
               .outcome = request_outcome::cancelled});
  REQUIRE(endings.latencies.size() == 1);
  CHECK(endings.latencies["chat"].first_token.seconds == 2);
  CHECK(endings.latencies["chat"].whole.seconds == 0);
  CHECK(endings.failures.empty());
}

TEST_CASE("a flood of failures is counted and not kept") {
  request_endings endings;
  for (std::size_t count = 0; count < request_endings::most_failures + 7; ++count) {
    endings.add({.label = std::to_string(count), .outcome = request_outcome::failed});
  }
  CHECK(endings.failures.size() == request_endings::most_failures);
  CHECK(endings.failures.front().label == "0");
  CHECK(endings.further_failures == 7);
}

} // namespace
} // namespace troupe::cluster
