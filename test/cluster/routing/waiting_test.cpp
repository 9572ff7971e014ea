#include <random>
#include <set>

#include <catch2/catch.hpp>

#include "test/cluster/routing/priced_cluster.hpp"

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;

/// Finishes request 0 and each that follows it in turn, and returns the order of those.
std::vector<std::uint64_t> order_of_service(priced_cluster& rig) {
  std::vector<std::uint64_t> order;
  for (std::string next = rig.finish(0); !next.empty(); next = rig.finish(order.back())) {
    order.push_back(std::stoull(next));
  }
  return order;
}

TEST_CASE("a prompt waits at the router until its replica has one step's worth left") {
  priced_cluster rig(1);
  CHECK(rig.route({.tokens = 2000}) == "0 to 0");
  CHECK(rig.route().empty());
  SECTION("by the prediction") {
    CHECK(rig.pass(1300ms).empty());
    CHECK(rig.pass(rig.routes.next_deadline().value() - rig.now) == "1 to 0");
    CHECK(rig.placed.at(1).decision.queued_seconds == Approx(1.4).margin(0.05));
  }
  SECTION("or by its first token, if that is sooner") {
    CHECK(rig.output(0) == "1 to 0");
  }
}

TEST_CASE("a prompt that is stuck does not hold up its line for good") {
  priced_cluster rig(1, {100, 1});
  CHECK(rig.route({.tokens = 100}) == "0 to 0");
  rig.pass(1700ms);
  CHECK(rig.route({.tokens = 100}).empty());
  CHECK(rig.pass(200ms) == "1 to 0");
}

TEST_CASE("the view shows what waits at routers, and the model units that are used") {
  priced_cluster rig(2);
  for (int request = 0; request < 5; ++request) {
    rig.route({.tokens = 2000});
  }
  rig.view.nodes[1].status.use = rig.routes.use(rig.now);
  CHECK(rig.view.replicas()[0].load.waiting == 2);
  CHECK(rig.view.replicas()[1].load.waiting == 1);
  for (std::uint64_t request = 0; request < 120; ++request) {
    rig.output(request);
    rig.finish(request);
    rig.pass(2040ms);
    rig.route({.tokens = 2000});
  }
  CHECK(rig.routes.use(rig.now + 1ms).at(0).prefill == Approx(100).epsilon(0.1));
}

TEST_CASE("a prompt waits while it would make a stream miss its target") {
  priced_cluster rig(1, {20, 20});
  CHECK(rig.route({.tokens = 10, .output = 50}) == "0 to 0");
  rig.output(0);
  CHECK(rig.route({.tokens = 1000}) == "1 to 0");
  rig.output(1);
  CHECK(rig.route({.tokens = 1000}).empty());
  CHECK(rig.output(0, 20).empty());
  CHECK(rig.output(0, 29) == "2 to 0");
}

TEST_CASE("tenants share a line by cost, and guaranteed requests go first") {
  priced_cluster rig(1, {100, 1});
  rig.route();
  for (int request = 1; request <= 3; ++request) {
    rig.route({.tokens = 2900, .tenant = "large"});
  }
  for (int request = 4; request <= 9; ++request) {
    rig.route({.tenant = "small"});
  }
  CHECK(rig.route({.tenant = "paying", .guarantee = 10}) == "10 to 0");
  CHECK(rig.placed.at(10).is_guaranteed);
  CHECK(order_of_service(rig) == std::vector<std::uint64_t>{1, 4, 5, 6, 2, 7, 8, 9, 3});
}

TEST_CASE("a guaranteed burst that fills the pool waits where another tenant can overtake it") {
  priced_cluster rig(1, {100, 1});
  // Each takes 300 of the 1,000 blocks.
  const asked large{.tokens = 300 * engine::block_tokens, .tenant = "burst", .guarantee = 40};
  for (std::uint64_t request = 0; request < 3; ++request) {
    CHECK(rig.route(large) == fmt::format("{} to 0", request));
    rig.output(request);
  }
  CHECK(rig.route(large).empty());
  CHECK(rig.route(large).empty());
  CHECK(rig.route({.tenant = "steady", .guarantee = 50}) == "5 to 0");
  rig.output(5);
  CHECK(rig.finish(0) == "3 to 0");
}

TEST_CASE("one tenant's refusals do not put off another's retry") {
  overload_guard guard;
  for (int request = 0; request < 20; ++request) {
    guard.refuse("flood", 1, 1, 5, {});
  }
  CHECK(guard.refuse("flood", 1, 1, 5, {}) == 21s);
  CHECK(guard.refuse("meek", 1, 1, 5, {}) == 1s);
}

TEST_CASE("guaranteed tenants share a line by what they have been sold") {
  priced_cluster rig(1);
  rig.route({.guarantee = 1});
  for (const double guarantee : {10, 10, 29, 29, 29, 29}) {
    rig.route({.tenant = fmt::to_string(guarantee), .guarantee = guarantee});
  }
  CHECK(order_of_service(rig) == std::vector<std::uint64_t>{1, 3, 4, 5, 2, 6});
}

TEST_CASE("among several tenants, a priority counts only against the tenant's own requests") {
  priced_cluster rig(1);
  rig.route({.tenant = "a"});
  SECTION("alone") {
    CHECK(rig.route({.tenant = "a", .priority = -1}) == "1 to 0");
    CHECK(rig.placed.at(1).priority == -1);
  }
  SECTION("among several") {
    rig.view.order->desired.tenants = {{"a"}, {"b"}};
    rig.show();
    rig.route({.tenant = "b"});
    rig.route({.tenant = "a"});
    rig.route({.tenant = "a", .priority = -1});
    CHECK(order_of_service(rig) == std::vector<std::uint64_t>{1, 3, 2});
    CHECK(rig.placed.at(3).priority == 0);
  }
}

TEST_CASE("what would be late is refused at once, and only for the tenant that floods") {
  priced_cluster rig(1);
  while (rig.failed.empty()) {
    rig.route({.tenant = "flood"});
  }
  CHECK(rig.requests == 8);
  CHECK_THAT(rig.failed.at(7).detail,
             Catch::Contains("would wait 7.1 s") && Catch::Contains("within 10 s"));
  CHECK(rig.route({.tenant = "flood"}) == "8 refused");
  CHECK(rig.route({.tenant = "other"}).empty());
  CHECK(rig.route({.tenant = "flood", .guarantee = 10}) == "10 to 0");
  const auto soonest = rig.failed.at(7).retry_after.value();
  CHECK(soonest < 1s);
  CHECK(rig.failed.at(8).retry_after.value() - soonest >= 1s);
}

TEST_CASE("a retry after the time that was named gets in") {
  priced_cluster rig(1);
  std::multimap<time_point, std::uint64_t> retries;
  for (int request = 0; request < 20; ++request) {
    rig.route();
  }
  const auto refused = rig.failed;
  REQUIRE(refused.size() > 10);
  for (const auto& [number, failure] : refused) {
    retries.emplace(rig.now + failure.retry_after.value() + 10ms, number);
  }
  std::uint64_t running = 0;
  for (auto ends_at = rig.now + 1020ms; !retries.empty(); rig.pass(10ms)) {
    if (rig.now >= ends_at) {
      rig.finish(running++);
      running = rig.placed.lower_bound(running)->first;
      ends_at += 1020ms;
    }
    if (retries.begin()->first <= rig.now) {
      rig.route();
      retries.erase(retries.begin());
    }
  }
  CHECK(rig.failed.size() == refused.size());
}

TEST_CASE("a prompt that takes longer than the target is served where there is no overload") {
  priced_cluster rig(1);
  CHECK(rig.route() == "0 to 0");
  CHECK(rig.route({.tokens = 30'000}).empty());
  CHECK(rig.finish(0) == "1 to 0");
}

TEST_CASE("without a stated target, a crowd is let wait and a flood is not") {
  priced_cluster rig(1, {});
  for (int request = 0; request < 40; ++request) {
    rig.route();
  }
  for (std::uint64_t request = 0; request < 20; ++request) {
    rig.pass(1s);
    rig.finish(request);
    rig.route();
  }
  CHECK(rig.failed.empty());
  for (int request = 0; request < 10; ++request) {
    rig.route();
  }
  CHECK(rig.failed.size() >= 5);
  rig.finish(20);
  CHECK_THAT(rig.route(), Catch::EndsWith("refused"));
}

TEST_CASE("a request that can no longer be in time is given up only in a flood") {
  priced_cluster rig(1);
  rig.route({.tokens = 1500});
  rig.route();
  const bool is_flooded = GENERATE(false, true);
  rig.now += 9500ms;
  while (is_flooded && rig.failed.empty()) {
    rig.route({.tokens = 9000, .tenant = "flood"});
  }
  rig.finish(0);
  CHECK(rig.failed.contains(1) == is_flooded);
  CHECK(rig.placed.contains(1) != is_flooded);
}

TEST_CASE("a request in a line goes to another replica") {
  priced_cluster rig(2);
  CHECK(rig.route({.tokens = 3000}) == "0 to 0");
  CHECK(rig.route({.tokens = 4000}) == "1 to 1");
  CHECK(rig.route().empty());
  SECTION("that has room sooner than it was expected to") {
    CHECK(rig.finish(1) == "2 to 1");
  }
  SECTION("when its own is lost") {
    CHECK(rig.tell(rig.routes.lose({{priced_cluster::attempt(0)}}, rig.now)) == "0 fails");
    CHECK(rig.finish(1) == "2 to 1");
  }
  SECTION("when its own drains") {
    rig[0].state = replica_state::draining;
    rig.show();
    CHECK(rig.finish(0).empty());
    CHECK(rig.finish(1) == "2 to 1");
  }
}

TEST_CASE("whatever happens, each request is placed or failed once, and no line is left waiting") {
  std::mt19937 random(GENERATE(range(0U, 30U)));
  priced_cluster rig(3, {5, 10});
  std::set<attempt_id> waiting;
  std::set<attempt_id> running;
  const auto observe = [&](const route_effects& effects) {
    for (const route_effect& effect : effects) {
      if (const auto* placed = std::get_if<place_attempt>(&effect)) {
        REQUIRE(waiting.erase(placed->attempt) == 1);
        running.insert(placed->attempt);
      } else if (const auto* failed = std::get_if<fail_attempt>(&effect)) {
        REQUIRE(waiting.erase(failed->attempt) + running.erase(failed->attempt) == 1);
      }
    }
  };
  const auto any_of = [&](const std::set<attempt_id>& attempts) {
    return attempts.empty()
               ? attempt_id{}
               : *std::next(attempts.begin(), static_cast<int>(random() % attempts.size()));
  };
  const auto below = [&](std::uint32_t limit) {
    return static_cast<std::uint32_t>(random() % limit);
  };
  for (int step = 0; step < 400; ++step) {
    const attempt_id some = any_of(below(4) == 0 ? waiting : running);
    const std::uint32_t what = below(20);
    if (what == 0) {
      rig[below(3)].state = below(3) == 0 ? replica_state::failed : replica_state::ready;
      observe(rig.routes.follow(rig.view, rig.now));
    } else if (what == 1) {
      observe(
          rig.routes.lose({{some}, below(2) == 0 ? loss_kind::node : loss_kind::crash}, rig.now));
    } else if (what < 7) {
      waiting.erase(some);
      running.erase(some);
      observe(rig.routes.cancel(some, rig.now));
    } else if (what < 11) {
      const attempt_progress news{some, below(30), below(2)};
      observe(rig.routes.progress({&news, 1}, rig.now));
    } else {
      const route_request request =
          rig.outline({.tokens = 1 + below(2000),
                       .text = below(5),
                       .output = below(300),
                       .tenant = fmt::to_string(below(3)),
                       .guarantee = below(5) == 0 ? 10.0 : 0.0,
                       .priority = static_cast<std::int32_t>(below(8) / 7),
                       .key = shard_key{random()}});
      waiting.insert(request.attempt);
      observe(rig.routes.route(request, rig.now));
    }
    rig.now += 100ms;
    observe(rig.routes.expire(rig.now));
  }
  rig[0].state = replica_state::ready;
  observe(rig.routes.follow(rig.view, rig.now));
  observe(rig.routes.expire(rig.now += longest_target_pause));
  while (!running.empty()) {
    observe(rig.routes.finish(running.extract(running.begin()).value(), rig.now));
  }
  CHECK(waiting.empty());
}

} // namespace
} // namespace troupe::cluster
