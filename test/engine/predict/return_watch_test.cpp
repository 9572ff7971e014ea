#include "engine/predict/return_watch.hpp"

#include <catch2/catch.hpp>

namespace troupe::engine {
namespace {

constexpr ended_batch half_of_the_clients{
    .seconds = 0.024, .fixed_seconds = 0.02, .answered = 32, .open = 32};

TEST_CASE("the next batch waits until the last one's clients are back") {
  return_watch watch;
  for (int batch = 0; batch < 10; ++batch) {
    watch.begin(half_of_the_clients);
    CHECK(watch.patience_seconds(63) == Approx(0.005));
    CHECK(watch.patience_seconds(64) == 0);
    watch.end(64);
  }
}

TEST_CASE("nobody waits where company would gain nothing") {
  return_watch watch;
  watch.begin(GENERATE(
      // A lone client.
      ended_batch{0.02, 0.02, 1, 0},
      // Its rows take the time.
      ended_batch{0.05, 0.02, 32, 32},
      // It is quicker than a client.
      ended_batch{0.001, 0.001, 32, 32}));
  CHECK(watch.patience_seconds(0) == 0);
}

TEST_CASE("clients that do not come back are seldom waited for") {
  return_watch watch;
  int waits = 0;
  for (int batch = 0; batch < 1000; ++batch) {
    watch.begin(half_of_the_clients);
    waits += watch.patience_seconds(32) > 0 ? 1 : 0;
    watch.end(40);
  }
  CHECK(waits < 20);
}

} // namespace
} // namespace troupe::engine
