#include "transport/isolation/courtesy.hpp"

#include <catch2/catch.hpp>

namespace troupe::transport {
namespace {

TEST_CASE("a busy worker gives way, but only while it gets half of its cores") {
  using namespace std::chrono_literals;
  courtesy policy(2);
  cluster::duration used{};
  cluster::time_point now;
  const auto gives_way_after_a_second_with = [&](cluster::duration cpu_time) {
    const bool before = policy.gives_way();
    const bool has_changed = policy.observe(used += cpu_time, now += 1s);
    CHECK(has_changed == (policy.gives_way() != before));
    return policy.gives_way();
  };
  CHECK_FALSE(gives_way_after_a_second_with(1h));
  CHECK_FALSE(gives_way_after_a_second_with(1400ms));
  CHECK(gives_way_after_a_second_with(1900ms));
  CHECK(gives_way_after_a_second_with(1100ms));
  CHECK_FALSE(gives_way_after_a_second_with(20ms));
  CHECK_FALSE(gives_way_after_a_second_with(1100ms));
  CHECK(gives_way_after_a_second_with(2s));
  // A child has ended, and taken its time out of the sum.
  CHECK_FALSE(gives_way_after_a_second_with(-5s));
}

} // namespace
} // namespace troupe::transport
