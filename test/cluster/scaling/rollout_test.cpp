#include <catch2/catch.hpp>

#include "cluster/rollout/comparison.hpp"
#include "test/cluster/scaling/scaled_cluster.hpp"

namespace troupe::cluster {
namespace {

/// Endpoint `chat` runs model `m`, and has 100 requests a second.
struct rolling_cluster : scaled_cluster {
  /// Of model `new`. The others take 50 ms, and never fail.
  double seconds = 0.05;
  int failing_percent = 0;
  /// The percentages that `new` has had, and the fewest ready replicas at any time.
  std::vector<std::uint32_t> shares;
  std::size_t fewest;

  rolling_cluster(std::uint32_t replicas, std::uint64_t room)
      : scaled_cluster({{64, room}}), fewest(replicas) {
    deploy("chat", {replicas, replicas});
    loads["chat"] = 0.5;
    run(5);
  }

  endpoint_record& chat() { return endpoint("chat"); }

  void roll_out(const std::string& model, std::optional<std::uint32_t> traffic = std::nullopt) {
    change("chat", [&](config::endpoint_settings& settings) {
      settings.model = model;
      settings.scaling.traffic = traffic;
    });
  }

  void serve(int time) {
    for (; time > 0; --time) {
      if (const auto rollout = chat().rollout; rollout && chat().settings.model == "new") {
        answer(chat().revision, rollout->percent, seconds, failing_percent);
        answer(chat().previous.value().revision, 100 - rollout->percent, 0.05, 0);
        if (shares.empty() || shares.back() != rollout->percent) {
          shares.push_back(rollout->percent);
        }
      }
      run(1);
      fewest = std::min(fewest, count("chat"));
    }
  }

private:
  void answer(std::uint64_t revision, std::uint32_t requests, double time, int failing) {
    revision_trial& trial =
        own().trials.emplace_back(revision_trial{"chat", chat().rollout.value().id, revision});
    for (std::uint32_t request = 0; request < requests; ++request) {
      if (static_cast<int>(answered_++ % 100) < failing) {
        ++trial.failures;
      } else {
        trial.add_served(time);
      }
    }
  }

  std::uint32_t answered_ = 0;
};

using percentages = std::vector<std::uint32_t>;

TEST_CASE("a new revision gets its traffic in steps, while the old one keeps its strength") {
  rolling_cluster run(4, 16);
  run.roll_out("new");
  run.serve(8);
  CHECK(run.count("chat", "new") == 1);
  CHECK(run.count("chat", "m") == 4);
  SECTION("under one leader") {}
  SECTION("under another") {
    run.elect_anew();
  }
  run.serve(60);
  CHECK(run.shares == percentages{0, 5, 25, 50, 100});
  CHECK(run.count("chat", "new") == 4);
  CHECK(run.count("chat") == 4);
  CHECK(run.fewest == 4);
  CHECK_FALSE(run.chat().rollout);
}

TEST_CASE("an endpoint without requests takes no steps") {
  rolling_cluster run(4, 16);
  run.loads.clear();
  run.roll_out("new");
  run.serve(12);
  CHECK(run.count("chat", "new") == 4);
  CHECK_FALSE(run.chat().rollout);
}

TEST_CASE("a revision that has taken over untried is judged by its first requests") {
  rolling_cluster run(1, 16);
  run.loads.clear();
  run.roll_out("new");
  run.run(600);
  REQUIRE_FALSE(run.chat().rollout);
  revision_trial& trial = run.own().trials.emplace_back(
      revision_trial{"chat", run.chat().probation, run.chat().revision, 3});
  const bool works = GENERATE(false, true);
  trial.latencies = {works ? 20U : 2U};
  run.run(30);
  CHECK(run.count("chat", works ? "new" : "m") == 1);
  CHECK(run.chat().probation == 0);
}

TEST_CASE("a deploy during a rollback falls back on the revision that was being restored") {
  rolling_cluster run(2, 16);
  run.roll_out("new");
  run.serve(60);
  run.order(roll_back_endpoint{"chat"});
  run.broken_models = {"newer"};
  run.roll_out("newer");
  run.run(60);
  CHECK(run.count("chat", "m") == 2);
  CHECK(run.count("chat") == 2);
}

TEST_CASE("a rollback to a revision that can no longer start is undone") {
  rolling_cluster run(1, GENERATE(1, 16));
  run.roll_out("new");
  run.serve(90);
  run.broken_models = {"m"};
  CHECK(run.order(roll_back_endpoint{"chat"}).empty());
  run.run(60);
  CHECK(run.count("chat", "new") == 1);
  CHECK_FALSE(run.chat().rollout);
}

TEST_CASE("a revision whose only worker is restarting is still one to fall back on") {
  rolling_cluster run(1, 16);
  run.own().replicas.front().state = replica_state::failed;
  run.roll_out("new");
  CHECK(run.chat().previous.value().settings.model == "m");
}

TEST_CASE("a fixed split never ends the last old replica") {
  rolling_cluster run(1, 1);
  run.roll_out("new", 10);
  run.serve(60);
  CHECK(run.fewest == 1);
  CHECK(run.count("chat", "m") == 1);
}

TEST_CASE("a share of the traffic is not kept for a later revision") {
  rolling_cluster run(1, 16);
  run.roll_out("m", 100);
  CHECK_FALSE(run.chat().settings.scaling.traffic);
}

TEST_CASE("a revision that is worse is rolled back, and the old replicas never end") {
  rolling_cluster run(4, 16);
  const endpoint_record before = run.chat();
  const std::vector<assignment> replicas = run.own().assignments;
  std::string fault;
  SECTION("it cannot start") {
    run.broken_models = {"new"};
    fault = "cut short";
  }
  SECTION("it fails requests") {
    run.failing_percent = 20;
    fault = "it has failed";
  }
  SECTION("it is slow") {
    run.seconds = 0.3;
    fault = "it has answered 50%";
  }
  run.roll_out("new");
  run.serve(60);
  CHECK(run.chat().settings == before.settings);
  CHECK(run.chat().revision == before.revision);
  CHECK(run.chat().version > before.version + 1);
  CHECK(run.own().assignments == replicas);
  CHECK_THAT(run.chat().previous.value().fault, Catch::Contains(fault));
  CHECK_THAT(run.order(roll_back_endpoint{"chat"}), Catch::Contains("rolled back already"));
}

TEST_CASE("a little slower is not worse") {
  rolling_cluster run(2, 16);
  run.seconds = 0.08;
  run.roll_out("new");
  run.serve(60);
  CHECK(run.count("chat", "new") == 2);
}

TEST_CASE("a few slow requests are no evidence") {
  revision_trial fresh;
  revision_trial proven;
  for (int request = 0; request < 25; ++request) {
    fresh.add_served(request < 4 ? 3 : 0.05);
    proven.add_served(0.05);
  }
  CHECK_FALSE(how_worse(fresh, proven));
}

TEST_CASE("without spare hardware the replicas are replaced one at a time") {
  rolling_cluster run(4, 4);
  run.roll_out("new");
  SECTION("to the end") {
    run.serve(120);
    CHECK(run.shares == percentages{0, 5, 25, 50, 100});
    CHECK(run.count("chat", "new") == 4);
  }
  SECTION("and back") {
    run.failing_percent = 50;
    run.serve(120);
    CHECK(run.count("chat", "m") == 4);
  }
  CHECK(run.fewest == 3);
  CHECK_FALSE(run.chat().rollout);
}

TEST_CASE("a lone replica without spare hardware is replaced, and restored if need be") {
  rolling_cluster run(1, 1);
  const bool is_broken = GENERATE(false, true);
  if (is_broken) {
    run.broken_models = {"new"};
  }
  run.roll_out("new");
  run.serve(60);
  CHECK(run.count("chat", is_broken ? "m" : "new") == 1);
  CHECK_FALSE(run.chat().rollout);
}

TEST_CASE("no replica ends for a revision that could never fit") {
  rolling_cluster run(2, 2);
  run.change("chat",
             [](auto& chat) { chat.resources.memory_bytes = 8 * scaled_cluster::gibibyte; });
  run.serve(30);
  CHECK(run.fewest == 2);
  CHECK_THAT(run.chat().previous.value().fault, Catch::Contains("not enough memory"));
}

TEST_CASE("a fixed split lasts, with replicas in proportion, until it is resumed") {
  rolling_cluster run(4, 16);
  run.seconds = 0.06;
  run.roll_out("new", 25);
  run.serve(300);
  CHECK(run.shares == percentages{0, 25});
  CHECK(run.count("chat", "new") == 1);
  CHECK(run.count("chat", "m") == 3);
  const std::optional<std::uint32_t> wish =
      GENERATE(as<std::optional<std::uint32_t>>(), std::nullopt, 100);
  CHECK(run.order(set_traffic{"chat", wish}).empty());
  run.serve(60);
  CHECK(run.count("chat", "new") == 4);
  CHECK_FALSE(run.chat().settings.scaling.traffic);
  CHECK_THAT(run.order(set_traffic{"chat", 10}), Catch::Contains("only one revision"));
}

TEST_CASE("an operator rolls back a finished rollout, and keeps the new counts") {
  rolling_cluster run(2, 16);
  CHECK_THAT(run.order(roll_back_endpoint{"chat"}), Catch::Contains("no earlier revision"));
  run.roll_out("new");
  run.serve(60);
  run.order(scale_endpoint{"chat", {{3, 3}}});
  CHECK(run.order(roll_back_endpoint{"chat"}).empty());
  run.serve(30);
  CHECK(run.count("chat", "m") == 3);
  CHECK(run.count("chat") == 3);
  CHECK(run.fewest == 2);
}

TEST_CASE("a change in mid-rollout keeps the proven revision to fall back on") {
  rolling_cluster run(2, 16);
  const std::uint64_t proven = run.chat().revision;
  run.roll_out("new");
  run.serve(6);
  SECTION("a third") {
    run.broken_models = {"newer"};
    run.roll_out("newer");
  }
  SECTION("the first again") {
    run.roll_out("m");
  }
  run.serve(30);
  CHECK(run.chat().revision == proven);
  CHECK(run.count("chat", "m") == 2);
  CHECK(run.count("chat") == 2);
}

TEST_CASE("the old revision keeps a replica for as long as one of its streams runs") {
  rolling_cluster run(2, 16);
  run.own().replicas.front().load.running = 1;
  run.roll_out("new");
  run.serve(120);
  CHECK(run.chat().rollout.value().percent == 100);
  CHECK(run.count("chat", "m") == 1);
}

TEST_CASE("changes of range, targets and scaling start no revision") {
  rolling_cluster run(2, 16);
  const std::uint64_t revision = run.chat().revision;
  run.change("chat", [](config::endpoint_settings& chat) {
    chat.replicas = {0, 8};
    chat.targets.first_token_seconds = 2;
    chat.scaling = {.concurrency_target = 4, .scale_down_seconds = 30};
  });
  CHECK(run.chat().revision == revision);
  CHECK_FALSE(run.chat().rollout);
}

TEST_CASE("a cluster with a node of an older release replaces replicas without steps") {
  rolling_cluster run(2, 16);
  run.own().known_format = scaling_format - 1;
  run.roll_out("new");
  CHECK_FALSE(run.chat().rollout);
  run.serve(10);
  CHECK(run.count("chat", "new") == 2);
}

} // namespace
} // namespace troupe::cluster
