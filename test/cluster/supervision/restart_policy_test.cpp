#include "cluster/supervision/restart_policy.hpp"

#include <fmt/core.h>
#include <catch2/catch.hpp>

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;

time_point at(duration time) {
  return time_point{} + time;
}

std::string told(const supervision_effects& effects) {
  std::string text;
  for (const supervision_effect& effect : effects) {
    text += text.empty() ? "" : ", ";
    if (const auto* begin = std::get_if<start_child>(&effect)) {
      text += fmt::format("start {}", begin->child);
    } else if (const auto* end = std::get_if<stop_child>(&effect)) {
      text += fmt::format("stop {}", end->child);
    } else if (const auto* wake = std::get_if<wake_at>(&effect)) {
      text += fmt::format("wake at {} ms", wake->when.time_since_epoch() / 1ms);
    } else {
      text += "escalate";
    }
  }
  return text;
}

TEST_CASE("one-for-one restarts only the child that failed, ever later") {
  restart_policy policy(restart_strategy::one_for_one, 2);
  CHECK(told(policy.tick(at(0s))) == "start 0, start 1");
  CHECK(told(policy.ended(1, at(1s))) == "wake at 1000 ms");
  CHECK(told(policy.tick(at(1s))) == "start 1");
  CHECK(told(policy.ended(1, at(2s))) == "wake at 2100 ms");
  CHECK(told(policy.tick(at(2s))).empty());
  CHECK(told(policy.tick(at(2100ms))) == "start 1");
}

TEST_CASE("one-for-all starts nobody until all have ended") {
  restart_policy policy(restart_strategy::one_for_all, 3);
  CHECK(told(policy.tick(at(0s))) == "start 0, start 1, start 2");
  CHECK(told(policy.ended(1, at(1s))) == "stop 2, stop 0, wake at 1000 ms");
  CHECK(told(policy.tick(at(1s))).empty());
  CHECK(told(policy.ended(2, at(1s))).empty());
  CHECK(told(policy.ended(0, at(2s))) == "start 0, start 1, start 2");
}

TEST_CASE("only failures in quick succession escalate") {
  const duration life = GENERATE(3s, 20s);
  restart_policy policy(restart_strategy::one_for_one, 1);
  time_point now;
  std::string last;
  for (std::uint32_t failure = 0; failure < restart_policy::max_failures; ++failure) {
    CHECK(last != "escalate");
    CHECK(told(policy.tick(now += 2s)) == "start 0");
    last = told(policy.ended(0, now += life));
  }
  CHECK((last == "escalate") == (life == 3s));
}

TEST_CASE("an end that may not escalate is only ever followed by a pause") {
  restart_policy policy(restart_strategy::one_for_one, 1);
  for (std::uint32_t failure = 0; failure < 2 * restart_policy::max_failures; ++failure) {
    CHECK(told(policy.tick(at(failure * 3s))) == "start 0");
    CHECK(told(policy.ended(0, at(failure * 3s), false)) != "escalate");
  }
}

TEST_CASE("a dismissed child stays away") {
  restart_policy policy(restart_strategy::one_for_all, 2);
  CHECK(told(policy.tick(at(0s))) == "start 0, start 1");
  CHECK(told(policy.dismiss(0)) == "stop 0");
  CHECK(told(policy.ended(0, at(1s))).empty());
  CHECK(told(policy.ended(1, at(1s))) == "wake at 1000 ms");
  CHECK(told(policy.tick(at(1s))) == "start 1");
}

} // namespace
} // namespace troupe::cluster
