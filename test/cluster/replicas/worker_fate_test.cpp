#include "cluster/replicas/worker_fate.hpp"

#include <catch2/catch.hpp>

namespace troupe::cluster {
namespace {

const worker_exit killed{.how = "was killed by SIGKILL"};
const worker_exit aborted{.how = "was killed by SIGABRT", .is_own_doing = true};
const worker_exit overran{.how = "was killed by SIGKILL", .overrun = "it took over 1 GiB"};

TEST_CASE("an exit is a crash only if the worker brought it about") {
  const auto [exit, error, cause] = GENERATE(table<worker_exit, std::string, end_cause>(
      {{killed, "its worker was killed by SIGKILL", end_cause::stopped},
       {aborted, "its worker was killed by SIGABRT", end_cause::crashed},
       {overran, "it took over 1 GiB", end_cause::crashed}}));
  worker_fate fate;
  CHECK_FALSE(fate.is_settled());
  REQUIRE(fate.follow(exit));
  CHECK(fate.verdict().error == error);
  CHECK(fate.verdict().cause == cause);
}

TEST_CASE("the first reason for a worker's end stands") {
  worker_fate fate;
  REQUIRE(fate.condemn({.error = "no step for 30 s", .cause = end_cause::hung}));
  CHECK_FALSE(fate.condemn({.error = "its link failed"}));
  CHECK_FALSE(fate.follow(killed));
  CHECK(fate.verdict().error == "no step for 30 s");
  CHECK(fate.verdict().cause == end_cause::hung);
}

TEST_CASE("a passed limit explains what a worker reported before its exit") {
  worker_fate fate;
  REQUIRE(fate.condemn({.error = "its Python process died", .is_permanent = true}));
  CHECK_FALSE(fate.follow(overran));
  CHECK(fate.verdict().error == "it took over 1 GiB");
  CHECK(fate.verdict().is_permanent);
}

TEST_CASE("slowness is the reason for a drained worker's end, unless it crashes") {
  const auto [exit, error] = GENERATE(table<worker_exit, std::string>(
      {{killed, "it is 3 times as slow"}, {aborted, "its worker was killed by SIGABRT"}}));
  worker_fate fate;
  fate.suspect("it is 3 times as slow");
  CHECK(fate.is_suspect());
  CHECK_FALSE(fate.is_settled());
  REQUIRE(fate.follow(exit));
  CHECK(fate.verdict().error == error);
}

} // namespace
} // namespace troupe::cluster
