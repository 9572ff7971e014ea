#include "cluster/scaling/replica_scaler.hpp"

#include <functional>
#include <vector>

#include <catch2/catch.hpp>

#include "cluster/scaling/load_gauge.hpp"

namespace troupe::cluster {
namespace {

constexpr std::int64_t minute = 60;
constexpr std::int64_t hour = 60 * minute;
constexpr std::int64_t day = 24 * hour;

struct scaled_endpoint {
  replica_scaler scaler{1};
  scale_terms terms{.least = 1, .most = 100, .start_seconds = 60};
  std::int64_t now = 0;
  std::vector<scale_decision> decisions;

  /// Returns the count afterwards.
  std::uint32_t run(std::int64_t seconds,
                    const std::function<demand_sample(std::int64_t)>& sample) {
    for (const std::int64_t end = now + seconds; now < end; ++now) {
      if (const auto decision = scaler.step(sample(now), terms, now)) {
        decisions.push_back(*decision);
      }
    }
    return scaler.count();
  }

  std::uint32_t hold(std::int64_t seconds, double load) {
    return run(seconds, [=](std::int64_t) { return demand_sample{load, 0, load > 0}; });
  }

  /// A load of 17 from nine to ten, and else `rest`.
  std::uint32_t work_until(std::int64_t end, double rest = 0.5) {
    return run(end - now, [=](std::int64_t second) {
      const double load = second % day / hour == 9 ? 17 : rest;
      return demand_sample{load, 0, load > 0};
    });
  }
};

TEST_CASE("a steady load gets replicas that are 85% busy, and keeps them") {
  scaled_endpoint chat;
  CHECK(chat.hold(20 * minute, 17) == 20);
  chat.decisions.clear();
  chat.hold(2 * hour, 17);
  CHECK(chat.decisions.empty());
}

TEST_CASE("a count that another scaler has set is kept for a while, but never brought back") {
  scaled_endpoint chat;
  chat.scaler.adopt(4);
  CHECK(chat.hold(minute, 0.1) == 4);
  chat.scaler.adopt(3);
  CHECK(chat.hold(minute, 0.1) == 3);
  CHECK(chat.decisions.empty());
  CHECK(chat.hold(hour, 0.1) == 1);
}

TEST_CASE("a spike is answered within three seconds") {
  scaled_endpoint chat;
  chat.hold(10 * minute, 0.1);
  CHECK(chat.hold(3, 8.5) == 10);
  CHECK(chat.decisions.front().cause == scale_cause::spike);
}

TEST_CASE("a spike that was first seen too small is not left to the slower rule") {
  scaled_endpoint chat;
  chat.hold(10 * minute, 0.1);
  CHECK(chat.hold(6, 4) == 5);
  CHECK(chat.hold(2, 5.4) == 7);
}

TEST_CASE("a few requests at once are no spike") {
  scaled_endpoint chat;
  chat.run(hour, [](std::int64_t second) {
    return demand_sample{second % 10 == 0 ? 2.0 : 0, 0, true};
  });
  CHECK(chat.decisions.empty());
}

TEST_CASE("what waits counts as demand") {
  scaled_endpoint chat;
  CHECK(chat.run(minute, [](std::int64_t) { return demand_sample{0.8, 120, true}; }) >= 3);
}

TEST_CASE("replicas end only after the calm time, and then down to the minimum") {
  scaled_endpoint chat;
  chat.terms.least = 2;
  chat.hold(20 * minute, 17);
  CHECK(chat.hold((5 * minute) - 10, 0) == 20);
  CHECK(chat.hold(40, 0) == 2);
}

TEST_CASE("an idle endpoint goes to zero, and a request wakes it at once") {
  scaled_endpoint chat;
  chat.terms.least = 0;
  CHECK(chat.hold(4 * minute, 0) == 1);
  CHECK(chat.hold(2 * minute, 0) == 0);
  CHECK(chat.decisions.back().cause == scale_cause::idle);
  CHECK(chat.scaler.react(true, chat.terms).value().to == 1);

  SECTION("it stays while that request waits, however long the model loads") {
    CHECK(chat.run(20 * minute, [](std::int64_t) { return demand_sample{0, 0, true}; }) == 1);
  }
}

TEST_CASE("a new range holds at once") {
  scaled_endpoint chat;
  chat.hold(20 * minute, 17);
  chat.terms.most = 5;
  CHECK(chat.scaler.react(true, chat.terms).value().to == 5);
}

TEST_CASE("a load that jumps about gets more spare replicas than a calm one") {
  scaled_endpoint jumpy;
  const auto count = jumpy.run(6 * hour, [](std::int64_t second) {
    return demand_sample{second / minute % 8 == 0 ? 32.0 : 17.0, 0, true};
  });
  CHECK(jumpy.scaler.inputs().spare > 8);
  CHECK(count >= 32);
}

TEST_CASE("replicas start ahead of a steady rise, but not of a single step") {
  scaled_endpoint chat;
  chat.hold(10 * minute, 10);
  SECTION("a rise") {
    chat.run(3 * minute, [](std::int64_t second) {
      return demand_sample{10 + (static_cast<double>(second - (10 * minute)) / 10), 0, true};
    });
    CHECK(chat.scaler.count() >= 34);
    CHECK(chat.decisions.back().cause == scale_cause::forecast);
  }
  SECTION("a step") {
    for (int part = 0; part < 30; ++part) {
      chat.hold(5, 12);
      CHECK(chat.scaler.inputs().forecast == 0);
    }
  }
}

TEST_CASE("replicas start one start-up time ahead of a daily load") {
  scaled_endpoint chat;
  CHECK(chat.work_until((9 * hour) - 1) == 1);
  CHECK(chat.work_until(day + (9 * hour) - (2 * minute)) == 1);
  CHECK(chat.work_until(day + (9 * hour) - minute) == 17);
  CHECK(chat.decisions.back().cause == scale_cause::forecast);

  SECTION("after a restart too") {
    chat.work_until(2 * day);
    chat.scaler = replica_scaler(1, chat.scaler.record());
    CHECK(chat.work_until((2 * day) + (9 * hour) - minute) == 17);
  }
  SECTION("a forecast that is wrong is dropped") {
    CHECK(chat.hold(12 * minute, 0.5) == 1);
    CHECK(chat.hold(30 * minute, 0.5) == 1);
  }
  SECTION("a forecast lowers nothing") {
    CHECK(chat.hold(10 * minute, 34) == 40);
  }
}

TEST_CASE("a weekly load is forecast, though the days between differ") {
  scaled_endpoint chat;
  chat.work_until(day);
  chat.hold(6 * day, 0.5);
  CHECK(chat.work_until((7 * day) + (9 * hour) - minute) == 17);
}

TEST_CASE("an endpoint at zero wakes ahead of its daily requests") {
  scaled_endpoint chat;
  chat.terms.least = 0;
  CHECK(chat.work_until(day + (8 * hour), 0) == 0);
  CHECK(chat.work_until(day + (9 * hour) - minute, 0) == 17);
}

TEST_CASE("the calendar outlasts a clock that jumps either way") {
  load_calendar calendar;
  for (const std::int64_t second : {100 * day, 50 * day, 5000 * day, 5000 * day - hour}) {
    calendar.observe(120, second);
    CHECK(calendar.record().peaks.back() == 1);
    CHECK(calendar.record().peaks.size() <= 2017);
  }
}

TEST_CASE("load is what is asked, whatever the replicas and their target") {
  const auto [ready, target] =
      GENERATE(table<std::uint32_t, double>({{1, 4}, {2, 4}, {2, 16}, {6, 8}}));
  // Each replica does 100 units, and 600 are asked.
  const double used = 100.0 * ready;
  const role_demand demand{.running = ready * target, .used = used, .unmet = 600 - used};
  CHECK(load_gauge().read(demand, {ready, 0, target}, {}).load == Approx(6));
}

TEST_CASE("new, empty replicas do not lower the load") {
  const role_demand demand{.used = 300};
  CHECK(load_gauge().read(demand, {4, 100}, {}).load ==
        load_gauge().read(demand, {8, 100}, {}).load);
}

} // namespace
} // namespace troupe::cluster
