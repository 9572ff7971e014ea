#include "cluster/routing/router.hpp"

#include <random>
#include <set>

#include <fmt/core.h>
#include <catch2/catch.hpp>

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;

const replica_id chat_0{"chat", 0};
const replica_id chat_1{"chat", 1};
constexpr time_point start{};

attempt_id attempt(std::uint64_t request) {
  return {request_id{request}, 1};
}

std::string words(const place_attempt& effect) {
  return fmt::format("{} to {}", static_cast<int>(effect.attempt.request),
                     to_string(effect.replica));
}

std::string words(const fail_attempt& effect) {
  return fmt::format("{} fails: {}", static_cast<int>(effect.attempt.request), effect.detail);
}

std::string words(const route_effects& effects) {
  std::string text;
  for (const route_effect& effect : effects) {
    text += text.empty() ? "" : " | ";
    text += std::visit([](const auto& details) { return words(details); }, effect);
  }
  return text;
}

router with_two_replicas() {
  router routes;
  static_cast<void>(routes.open(chat_0));
  static_cast<void>(routes.open(chat_1));
  return routes;
}

TEST_CASE("the least loaded replica gets the attempt") {
  router routes = with_two_replicas();
  CHECK(words(routes.route({attempt(1), "chat", 3}, start)) == "1 to chat-0");
  CHECK(words(routes.route({attempt(2), "chat", 1}, start)) == "2 to chat-1");
  CHECK(words(routes.route({attempt(3), "chat", 1}, start)) == "3 to chat-1");
  routes.finish(attempt(1));
  routes.finish(attempt(1));
  CHECK(words(routes.route({attempt(4), "chat", 1}, start)) == "4 to chat-0");
}

TEST_CASE("equally loaded replicas take turns") {
  router routes = with_two_replicas();
  for (std::uint32_t request = 0; request < 4; ++request) {
    static_cast<void>(routes.route({attempt(request), "chat"}, start));
    CHECK(routes.replica_of(attempt(request))->index == request % 2);
    routes.finish(attempt(request));
  }
}

TEST_CASE("attempts wait in order for a replica of their own endpoint") {
  router routes;
  CHECK(routes.route({attempt(1), "chat"}, start).empty());
  CHECK(routes.route({attempt(2), "cha"}, start).empty());
  CHECK(routes.route({attempt(3), "chat"}, start).empty());
  CHECK(routes.route({attempt(4), "chat"}, start).empty());
  routes.finish(attempt(3));
  CHECK(words(routes.open(chat_0)) == "1 to chat-0 | 4 to chat-0");
  CHECK(routes.route({attempt(5), "cha"}, start).empty());
  CHECK(words(routes.open({"cha", 0})) == "2 to cha-0 | 5 to cha-0");
  CHECK_FALSE(routes.next_deadline());
}

TEST_CASE("waiting is bounded in length and time") {
  router routes({.queue_length = 2, .patience = 5s});
  CHECK(routes.route({attempt(1), "chat"}, start).empty());
  CHECK(routes.route({attempt(2), "chat"}, start + 1s).empty());
  CHECK_THAT(words(routes.route({attempt(3), "chat"}, start + 1s)),
             Catch::StartsWith("3 fails") && Catch::Contains("limit of 2"));
  CHECK(routes.next_deadline() == start + 5s);
  CHECK(routes.expire(start + 4s).empty());
  CHECK_THAT(words(routes.expire(start + 5s)),
             Catch::StartsWith("1 fails") && Catch::Contains("within 5 s"));
  CHECK(words(routes.open(chat_0)) == "2 to chat-0");
}

TEST_CASE("a closed replica keeps its attempts, and a lost one fails them") {
  router routes = with_two_replicas();
  CHECK(words(routes.route({attempt(1), "chat"}, start)) == "1 to chat-0");
  routes.close(chat_0);
  CHECK(words(routes.route({attempt(2), "chat", 9}, start)) == "2 to chat-1");
  CHECK(words(routes.route({attempt(3), "chat"}, start)) == "3 to chat-1");
  CHECK(routes.replica_of(attempt(1)) == chat_0);
  CHECK(words(routes.lose(chat_0)) == "1 fails: replica chat-0 was lost");
  CHECK(routes.lose(chat_0).empty());
}

TEST_CASE("under random events every attempt ends exactly once") {
  std::mt19937 random(GENERATE(range(0U, 20U)));
  router routes({.queue_length = 4, .patience = 3s});
  std::set<attempt_id> live;
  std::set<replica_id> open;
  const auto observe = [&](const route_effects& effects) {
    for (const route_effect& effect : effects) {
      if (const auto* placed = std::get_if<place_attempt>(&effect)) {
        REQUIRE((live.contains(placed->attempt) && open.contains(placed->replica)));
      } else {
        REQUIRE(live.erase(std::get<fail_attempt>(effect).attempt) == 1);
      }
    }
  };
  time_point now = start;
  for (std::uint64_t request = 0; request < 300; ++request) {
    const replica_id replica{"chat", static_cast<std::uint32_t>(random() % 2)};
    switch (random() % 6) {
      case 0:
        open.insert(replica);
        observe(routes.open(replica));
        break;
      case 1:
        open.erase(replica);
        routes.close(replica);
        break;
      case 2:
        open.erase(replica);
        observe(routes.lose(replica));
        break;
      case 3:
        if (!live.empty()) {
          routes.finish(live.extract(live.begin()).value());
        }
        break;
      default:
        live.insert(attempt(request));
        observe(routes.route({attempt(request), "chat"}, now));
    }
    now += 500ms;
    observe(routes.expire(now));
  }
  observe(routes.lose(chat_0));
  observe(routes.lose(chat_1));
  observe(routes.expire(now + 3s));
  CHECK(live.empty());
}

} // namespace
} // namespace troupe::cluster
