#include "cluster/routing/router.hpp"

#include <random>
#include <set>

#include <fmt/core.h>
#include <catch2/catch.hpp>

#include "cluster/routing/quarantine.hpp"

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;

attempt_id attempt(std::uint64_t request) {
  return {request_id{request}, 1};
}

std::string words(const place_attempt& effect) {
  return fmt::format("{} to {}", static_cast<int>(effect.attempt.request), effect.target.node);
}

std::string words(const fail_attempt& effect) {
  return fmt::format("{} {}: {}", static_cast<int>(effect.attempt.request),
                     effect.reason == dispatch_failure::replica_crashed ? "crashed" : "fails",
                     effect.detail);
}

std::string words(const suggest_move& effect) {
  return fmt::format("{} leaves {}", static_cast<int>(effect.attempt.request), effect.from.node);
}

std::string words(const event& effect) {
  return effect.kind;
}

std::string words(const route_effects& effects) {
  std::string text;
  for (const route_effect& effect : effects) {
    text += text.empty() ? "" : " | ";
    text += std::visit([](const auto& details) { return words(details); }, effect);
  }
  return text;
}

/// A router over nodes a and b, which each have a replica `chat-0` of the model `m`.
struct routed_cluster {
  explicit routed_cluster(replica_state state = replica_state::ready, router_limits limits = {})
      : routes(limits) {
    for (const char* name : {"a", "b"}) {
      const replica_view replica{.id = {"chat", 0},
                                 .model = "m",
                                 .state = state,
                                 .pid = 1,
                                 .facts = engine::replica_facts{.numerics_id = name}};
      view.nodes.push_back({{.settings = {.name = name}, .replicas = {replica}}, node_state::up});
    }
    show();
  }

  node_view& node(char name) { return view.nodes.at(name - 'a'); }
  replica_view& replica(char name) { return node(name).status.replicas.at(0); }

  std::string show() { return words(routes.follow(view, now)); }

  std::string route(std::uint64_t request, route_request details = {}) {
    details.attempt = attempt(request);
    details.endpoint = details.endpoint.empty() ? "chat" : details.endpoint;
    details.wishes.model = details.wishes.model.empty() ? "m" : details.wishes.model;
    return words(routes.route(details, now));
  }

  std::string lose(std::uint64_t request, loss_kind kind = loss_kind::replica) {
    return words(routes.lose({{attempt(request)}, kind, "gone"}, now));
  }

  std::string pass(duration time) {
    now += time;
    return words(routes.expire(now));
  }

  router routes;
  cluster_view view;
  time_point now;
};

TEST_CASE("the least loaded replica gets the attempt") {
  routed_cluster rig;
  CHECK(rig.route(1, {.sequences = 3}) == "1 to a");
  CHECK(rig.route(2) == "2 to b");
  CHECK(rig.route(3) == "3 to b");
  rig.routes.finish(attempt(1), rig.now);
  rig.routes.finish(attempt(1), rig.now);
  CHECK(rig.route(4) == "4 to a");
}

TEST_CASE("a request keeps to its revision") {
  routed_cluster rig;
  rig.replica('a').revision = 1;
  rig.replica('b').revision = 2;
  rig.show();
  CHECK(rig.route(1, {.wishes = {.revision = 2}}) == "1 to b");
  CHECK(rig.route(2, {.wishes = {.revision = 2}}) == "2 to b");
  rig.replica('b').state = replica_state::starting;
  rig.show();

  SECTION("a stream waits for it") {
    CHECK(
        rig.route(3, {.wishes = {.is_resumed = true, .revision = 2}, .output_so_far = 5}).empty());
    rig.replica('b').state = replica_state::ready;
    CHECK(rig.show() == "3 to b");
  }
  SECTION("one that its ingress can start over does not") {
    CHECK(rig.route(3, {.wishes = {.revision = 2, .can_switch = true}}) ==
          "3 fails: no replica of revision 2 of chat is ready");
  }
}

TEST_CASE("a stream that has lost its revision goes on only where the same is computed") {
  routed_cluster rig;
  const std::string weights = GENERATE("old", "new");
  rig.replica('a').revision = 1;
  rig.replica('a').facts = engine::replica_facts{.kv_blocks = 64, .weights_id = "old"};
  rig.replica('b').revision = 2;
  rig.replica('b').facts = engine::replica_facts{.kv_blocks = 64, .weights_id = weights};
  rig.show();
  const route_wishes resumed{.is_resumed = true, .revision = 1};
  CHECK(rig.route(1, {.wishes = resumed, .output_so_far = 5}) == "1 to a");
  CHECK(rig.route(2, {.wishes = resumed, .output_so_far = 5}) == "2 to a");
  rig.replica('a').state = replica_state::starting;
  rig.show();
  CHECK(rig.route(3, {.wishes = resumed, .output_so_far = 5}) ==
        (weights == "old" ? "3 to b" : ""));
}

TEST_CASE("requests wait for as long as a replica is on its first start, and count as demand") {
  routed_cluster rig(replica_state::starting);
  CHECK(rig.route(1).empty());
  for (int second = 0; second < 200; ++second) {
    rig.now += 1s;
    REQUIRE(rig.show().empty());
  }
  CHECK(rig.routes.use(rig.now).at(0).homeless == 1);
  CHECK(rig.routes.use(rig.now).at(0).demand.is_active);
  rig.replica('a').state = replica_state::ready;
  CHECK(rig.show() == "1 to a");
}

TEST_CASE("demand is the mean of the requests that run, and returns to nothing") {
  routed_cluster rig;
  rig.route(1);
  rig.route(2);
  rig.now += 500ms;
  rig.routes.cancel(attempt(1), rig.now);
  rig.now += 500ms;
  rig.show();
  CHECK(rig.routes.use(rig.now).at(0).demand.running == Approx(1.5));
  rig.routes.finish(attempt(2), rig.now);
  for (int second = 0; second < 3; ++second) {
    rig.now += 1s;
    rig.show();
  }
  CHECK(rig.routes.use(rig.now).empty());
}

TEST_CASE("equally loaded replicas take turns") {
  routed_cluster rig;
  for (std::uint32_t request = 0; request < 4; ++request) {
    CHECK(rig.route(request).back() == "ab"[request % 2]);
    rig.routes.finish(attempt(request), rig.now);
  }
}

TEST_CASE("what other ingresses have sent counts as load, and our own only once") {
  routed_cluster rig;
  CHECK(rig.route(1, {.sequences = 5}) == "1 to a");
  rig.routes.finish(attempt(1), rig.now);
  rig.replica('a').load = {.running = 5};
  rig.replica('b').load = {.running = 1, .waiting = 1};
  rig.show();
  rig.show();
  CHECK(rig.route(2) == "2 to a");
  CHECK(rig.route(3) == "3 to a");
  CHECK(rig.route(4) == "4 to b");
}

TEST_CASE("only ready replicas of live nodes and of the right endpoint and model get attempts") {
  routed_cluster rig;
  CHECK(rig.route(1, {.endpoint = "cha"}).empty());
  CHECK(rig.route(2, {.wishes = {.model = "next"}}).empty());
  rig.replica('b').model = "next";
  rig.node('a').state = node_state::down;
  CHECK(rig.show() == "2 to b");
  CHECK(rig.route(3).empty());
  rig.node('a').state = node_state::up;
  rig.replica('a').state = replica_state::draining;
  CHECK(rig.show().empty());
  rig.replica('a').state = replica_state::ready;
  CHECK(rig.show() == "3 to a");
}

TEST_CASE("a draining node is the last resort") {
  routed_cluster rig;
  rig.node('a').state = node_state::draining;
  rig.show();
  CHECK(rig.route(1, {.sequences = 9}) == "1 to b");
  CHECK(rig.route(2) == "2 to b");
  rig.replica('b').state = replica_state::failed;
  rig.show();
  CHECK(rig.route(3) == "3 to a");
}

TEST_CASE("equal numerics count for more than load") {
  routed_cluster rig;
  CHECK(rig.route(1, {.wishes = {.numerics_id = "b"}, .sequences = 9}) == "1 to b");
  CHECK(rig.route(2, {.wishes = {.numerics_id = "b"}}) == "2 to b");
  CHECK(rig.route(3, {.wishes = {.numerics_id = "other"}}) == "3 to a");
}

TEST_CASE("suspects share one replica and leave the other free") {
  routed_cluster rig;
  CHECK(rig.route(1, {.alone = true}) == "1 to a | request_isolated");
  CHECK(rig.route(2, {.alone = true}) == "2 to a | request_isolated");
  CHECK(rig.route(3, {.sequences = 9}) == "3 to b");
  CHECK(rig.route(4) == "4 to b");
  rig.routes.finish(attempt(1), rig.now);
  rig.routes.cancel(attempt(2), rig.now);
  CHECK(rig.route(5) == "5 to a");
}

TEST_CASE("waiting is bounded in length and time, and resumed attempts go first") {
  routed_cluster rig(replica_state::starting, {.queue_length = 3, .patience = 5s});
  CHECK(rig.route(1).empty());
  rig.pass(1s);
  CHECK(rig.route(2).empty());
  CHECK(rig.route(3).empty());
  CHECK_THAT(rig.route(4), Catch::StartsWith("4 fails") && Catch::Contains("limit of 3"));
  CHECK(rig.route(5, {.wishes = {.is_resumed = true}}).empty());
  rig.routes.cancel(attempt(3), rig.now);
  CHECK(rig.routes.next_deadline() == rig.now + 4s);
  CHECK(rig.pass(3s).empty());
  CHECK_THAT(rig.pass(1s), Catch::StartsWith("1 fails") && Catch::Contains("within 5 s"));
  rig.replica('a').state = replica_state::ready;
  CHECK(rig.show() == "5 to a | 2 to a");
  rig.pass(1s);
  CHECK_FALSE(rig.routes.next_deadline());
}

TEST_CASE("a crowd that waits for a replica in vain is given up in a few looks") {
  routed_cluster rig(replica_state::starting, {.patience = 5s});
  for (std::uint64_t request = 0; request < 1000; ++request) {
    rig.route(request);
    rig.now += 1ms;
  }
  const time_point last_due = rig.now + 5s;
  std::size_t looks = 0;
  for (; rig.routes.next_deadline(); ++looks) {
    rig.pass(*rig.routes.next_deadline() - rig.now);
  }
  CHECK_FALSE(rig.routes.has_waiting());
  CHECK(looks == 11);
  CHECK(rig.now == last_due);
}

TEST_CASE("a replica that has lost an attempt is doubted while the view still shows it ready") {
  routed_cluster rig;
  CHECK(rig.route(1) == "1 to a");
  CHECK(rig.route(2, {.sequences = 9}) == "2 to b");
  CHECK(rig.lose(1, loss_kind::crash) == "1 crashed: gone | requests_interrupted");
  CHECK(rig.lose(1).empty());
  rig.pass(longest_target_pause);
  rig.show();
  CHECK(rig.route(3, {.wishes = {.is_resumed = true}}) == "3 to b");
  CHECK(rig.route(5) == "5 to a");
  CHECK(rig.route(6) == "6 to b");
  SECTION("until it has passed that trial") {
    rig.routes.finish(attempt(5), rig.now);
  }
  SECTION("or has a new worker") {
    rig.replica('a').pid = 2;
    rig.show();
  }
  SECTION("or for a while") {
    rig.pass(target_doubt_time);
  }
  CHECK(rig.route(4, {.wishes = {.is_resumed = true}}) == "4 to a");
}

TEST_CASE("the only replica is tried again after a pause that doubles") {
  routed_cluster rig;
  rig.node('b').state = node_state::down;
  rig.show();
  CHECK(rig.route(0) == "0 to a");
  std::uint64_t request = 0;
  for (const auto pause : {100ms, 200ms, 400ms, 800ms, 1600ms, 2000ms, 2000ms}) {
    rig.lose(request++);
    CHECK(rig.route(request).empty());
    CHECK(rig.show().empty());
    CHECK(rig.routes.next_deadline() == rig.now + pause);
    CHECK(rig.pass(pause) == fmt::format("{} to a", request));
  }
}

TEST_CASE("all replicas of a lost node are avoided") {
  routed_cluster rig;
  rig.node('a').status.replicas.push_back(rig.replica('a'));
  rig.node('a').status.replicas.back().id.index = 1;
  rig.show();
  CHECK(rig.route(1) == "1 to a");
  CHECK(rig.route(2, {.sequences = 9}) == "2 to b");
  CHECK(rig.lose(1, loss_kind::node) == "1 fails: gone | requests_interrupted");
  CHECK(rig.route(3) == "3 to b");
}

TEST_CASE("under random events every attempt ends exactly once") {
  std::mt19937 random(GENERATE(range(0U, 20U)));
  routed_cluster rig(replica_state::ready, {.queue_length = 4, .patience = 3s});
  std::set<attempt_id> live;
  const auto observe = [&](const route_effects& effects) {
    for (const route_effect& effect : effects) {
      if (const auto* placed = std::get_if<place_attempt>(&effect)) {
        REQUIRE(live.contains(placed->attempt));
        REQUIRE(rig.replica(placed->target.node.at(0)).state == replica_state::ready);
      } else if (const auto* failed = std::get_if<fail_attempt>(&effect)) {
        REQUIRE(live.erase(failed->attempt) == 1);
      }
    }
  };
  for (std::uint64_t request = 0; request < 300; ++request) {
    const attempt_id oldest = live.empty() ? attempt(0) : *live.begin();
    switch (random() % 6) {
      case 0:
      case 1:
        rig.replica("ab"[random() % 2]).state =
            random() % 2 == 0 ? replica_state::ready : replica_state::failed;
        observe(rig.routes.follow(rig.view, rig.now));
        break;
      case 2:
        observe(rig.routes.lose({{oldest}}, rig.now));
        break;
      case 3:
        rig.routes.cancel(oldest, rig.now);
        live.erase(oldest);
        break;
      default:
        live.insert(attempt(request));
        observe(rig.routes.route({attempt(request), "chat", {"m"}}, rig.now));
    }
    rig.now += 500ms;
    observe(rig.routes.expire(rig.now));
  }
  observe(rig.routes.lose_all("gone", rig.now));
  observe(rig.routes.expire(rig.now + 3s));
  CHECK(live.empty());
}

TEST_CASE("a fingerprint covers the input and its endpoint's revision, but not the seed") {
  std::vector<engine::sequence_request> input{{.prompt = {1, 2}}};
  const input_fingerprint first = fingerprint_of("chat", 1, input);
  input[0].sampling.seed = 7;
  std::set<input_fingerprint> seen{fingerprint_of("chat", 1, input)};
  CHECK(seen.contains(first));
  CHECK(seen.insert(fingerprint_of("chat", 2, input)).second);
  CHECK(seen.insert(fingerprint_of("code", 1, input)).second);
  input[0].prompt = {2, 1};
  CHECK(seen.insert(fingerprint_of("chat", 1, input)).second);
  input[0].sampling.top_p = 0.5F;
  CHECK(seen.insert(fingerprint_of("chat", 1, input)).second);
}

TEST_CASE("a quarantine is shared, ends, and is bounded") {
  const time_point start;
  const input_fingerprint input{0};
  quarantine here;
  quarantine there;
  here.blame(input, start);
  there.learn(here.own_inputs(start + 1min), start + 1min);
  CHECK(there.time_left(input, start + 2min) == quarantine_time - 2min);
  CHECK(there.own_inputs(start + 2min).empty());
  CHECK_FALSE(there.time_left(input, start + quarantine_time));
  CHECK(here.own_inputs(start + quarantine_time).empty());

  for (std::uint64_t other = 1; other <= max_quarantined_inputs; ++other) {
    here.blame(input_fingerprint{other}, start + 1s);
  }
  CHECK(here.own_inputs(start + 1s).size() == max_quarantined_inputs);
  CHECK_FALSE(here.time_left(input, start + 1s));
}

} // namespace
} // namespace troupe::cluster
