#include <catch2/catch.hpp>

#include "cluster/admin/capacity_survey.hpp"
#include "cluster/cost/prices.hpp"
#include "config/replica_counts.hpp"
#include "test/cluster/admin/leader_bench.hpp"

namespace troupe::cluster {
namespace {

using Catch::Contains;
using Catch::StartsWith;

double typical_price(const endpoint_record& endpoint) {
  return endpoint.reference.value().prices.of(typical_work()).total();
}

TEST_CASE_METHOD(leader_bench, "the first measured replica sets the prices, and moves no version") {
  step();
  CHECK_FALSE(chat().reference);
  slowness = {{"a", 1}};
  step();
  REQUIRE(events.size() == 1);
  CHECK(events[0].kind == "endpoint_calibrated");
  CHECK(events[0].by.empty());
  const reference_replica first = chat().reference.value();
  CHECK(first.origin == "chat-0 on a, with 1 thread");
  CHECK(first.prices == units_on(first.costs));
  CHECK(std::tuple(state.version, chat().version, chat().revision) == std::tuple(1U, 1U, 1U));

  slowness = {{"a", 3}, {"b", 3}};
  order(restart_endpoint{"chat"});
  change_chat([](auto& settings) { settings.model = "other"; });
  order(apply_settings{.endpoints = {{chat().settings}}, .prune = true});
  settle();
  CHECK(chat().reference == first);
}

TEST_CASE_METHOD(leader_bench, "a restore brings back the backup's prices, if it has any") {
  const desired_state early = state;
  slowness = {{"a", 1}};
  step();
  const desired_state later = state;
  CHECK(order(restore_backup{early}) == "nothing to change");
  CHECK(chat().reference == later.endpoints[0].reference);

  slowness = {{"a", 2}};
  step();
  order(recalibrate_endpoint{.name = "chat", .rescales = true});
  CHECK_THAT(order(restore_backup{later}), Contains("is recalibrated"));
  CHECK(chat().reference == later.endpoints[0].reference);
  CHECK(chat().ratings == later.endpoints[0].ratings);
}

TEST_CASE_METHOD(leader_bench, "a recalibration keeps the scale unless it is told otherwise") {
  step();
  CHECK_THAT(order(recalibrate_endpoint{"chat"}), StartsWith("refused: No current replica"));
  slowness = {{"a", 1}};
  step();
  const endpoint_record before = chat();
  engine::step_costs& live = view.nodes[0].status.replicas[0].costs.value();
  live.step_seconds *= 100;

  SECTION("as it is by default") {
    CHECK_THAT(order(recalibrate_endpoint{"chat"}),
               Contains("Before, 1,000") && Contains("Now, 1,000"));
    CHECK(std::pair(events.at(0).kind, events.at(0).by) ==
          std::pair<std::string, std::string>("endpoint_recalibrated", "ann"));
    CHECK(typical_price(chat()) == Approx(typical_price(before)));
    CHECK(chat().reference.value().prices.output > before.reference.value().prices.output);
    CHECK(chat().ratings.at(0).units_per_minute < 50);
  }
  SECTION("when it rescales") {
    order(recalibrate_endpoint{"chat", "chat-0", true});
    CHECK(chat().reference.value().prices == units_on(live));
    CHECK(chat().ratings.at(0).units_per_minute == 100);
  }
  CHECK(chat().version == before.version);
  CHECK_THAT(order(recalibrate_endpoint{"chat", "chat-7"}), Contains("only chat-0"));
}

TEST_CASE_METHOD(leader_bench,
                 "sold units raise the floor, and noise neither moves it nor a sale") {
  slowness = {{"a", 1}, {"b", 1.3}};
  CHECK(settle() == "a");
  sell("ads", {{"chat", 100}});
  CHECK(settle() == "a");
  sell("search", {{"chat", 100}});
  CHECK(settle() == "ab");
  for (const double noise : {2.5, 0.4, 1.01}) {
    slowness = {{"a", noise}, {"b", noise}};
    CHECK(settle() == "ab");
  }
  CHECK_THAT(sell("search", {{"chat", 300}}), StartsWith("tenant search has 300"));
  CHECK(settle() == "aabb");
  CHECK(chat().revision == 1);
  order(delete_tenant{"search"});
  CHECK(settle().size() == 1);
}

TEST_CASE("the floor counts each replica at its own rate, and comes to rest") {
  leader_bench bench({1, 1, 1, 1});
  bench.slowness = {{"a", 1}};
  bench.step();
  SECTION("slow ones take more, also through a rollout") {
    bench.slowness = {{"a", 1}, {"b", 2}, {"c", 2}, {"d", 2}};
    bench.sell("search", {{"chat", 200}});
    CHECK(bench.settle() == "ab abc");
    bench.order(restart_endpoint{"chat"});
    for (int round = 0; round < 10; ++round) {
      CHECK(bench.step().size() >= 3);
    }
  }
  SECTION("a fast one does not make way for one that would have to come back") {
    bench.slowness = {{"a", 1}, {"b", 2}, {"c", 0.25}, {"d", 1}};
    bench.sell("search", {{"chat", 200}});
    CHECK(bench.settle() == "ab abc");
  }
}

TEST_CASE_METHOD(leader_bench,
                 "further replicas of another model are expected to be like its first") {
  slowness = {{"a", 1}};
  step();
  slowness = {{"a", 4}, {"b", 4}};
  change_chat([](auto& settings) { settings.model = "other"; });
  settle();
  CHECK(survey_capacity(view).at(0).sellable == Approx(100));
}

TEST_CASE_METHOD(leader_bench, "only decoders count towards what is sold") {
  change_chat([](auto& settings) { config::set_split(settings, {{1, 1}, {1, 2}}); });
  CHECK_THAT(sell("search", {{"chat", 201}}), Contains("maximum of 2 decode replicas gives 200"));
  sell("search", {{"chat", 200}});
  CHECK(settle().size() == 3);
  const capacity_report report = survey_capacity(view).at(0);
  CHECK(std::pair(report.have, report.have_in_decoders) == std::pair(300.0, 200.0));
}

TEST_CASE_METHOD(leader_bench, "what is sold cannot be exceeded or taken away") {
  step();
  sell("ads", {{"chat", 150}});
  const desired_state before = state;
  CHECK(sell("search", {{"chat", 300}}) ==
        "refused: Endpoint chat would have 450 model units a minute sold (ads 150, search 300), "
        "but its maximum of 4 replicas gives 400 and the hardware gives 400 (the nodes that are up "
        "and suit it, at 1 core a replica and after other endpoints' sales); add a node, or sell "
        "less.");
  CHECK_THAT(order(scale_endpoint{"chat", {{1, 1}}}), Contains("maximum of 1 replica gives 100"));
  CHECK_THAT(change_chat([](auto& settings) {
               settings.node_labels = {{"no", "such"}};
             }),
             Contains("the hardware gives 0"));
  CHECK_THAT(change_chat([](auto& settings) { settings.resources.memory_bytes = 1ULL << 40U; }),
             Contains("the hardware gives 0"));
  CHECK_THAT(order(delete_endpoint{"chat"}), Contains("(ads 150); take them back"));
  CHECK_THAT(order(apply_settings{.endpoints = {{}}, .prune = true, .is_dry_run = true}),
             StartsWith("refused"));
  CHECK_THAT(sell("search", {{"chta", 1}}), Contains("'chta', as there is none"));
  CHECK(state == before);
}

TEST_CASE_METHOD(leader_bench, "a core is sold only once") {
  SECTION("among endpoints") {
    order(put_endpoint{{.name = "code", .model = "other", .replicas = {1, 8}, .resources = {1}}});
    sell("ads", {{"chat", 250}});
    settle();
    CHECK_THAT(sell("search", {{"code", 151}}), Contains("but the hardware gives 150"));
    CHECK_THAT(sell("search", {{"code", 150}}), StartsWith("tenant search is created"));
  }
  SECTION("when the reference replica has a whole node") {
    change_chat([](auto& settings) {
      settings.resources = {};
      settings.replicas = {1, 1};
    });
    slowness = {{"a", 1}};
    settle();
    change_chat([](auto& settings) { settings.replicas = {1, 8}; });
    CHECK_THAT(sell("ads", {{"chat", 300}}),
               Contains("gives 200") && Contains("2 cores a replica"));
  }
}

TEST_CASE_METHOD(leader_bench, "a cluster that is short may be changed, but made no shorter") {
  sell("ads", {{"chat", 400}});
  settle();
  view.nodes[1].state = node_state::down;
  CHECK(settle() == "aaaa");
  CHECK(survey_capacity(view).at(0).have == 200);
  CHECK_THAT(order(restart_endpoint{"chat"}), StartsWith("endpoint chat restarts"));
  CHECK_THAT(sell("ads", {{"chat", 300}}), StartsWith("tenant ads has 300"));
  CHECK_THAT(sell("search", {{"chat", 1}}), StartsWith("refused"));
}

TEST_CASE_METHOD(leader_bench, "capacity sums the use of live nodes, and is given in tokens too") {
  slowness = {{"a", 1}};
  step();
  view.nodes[0].status.use = {{"chat", 10, 20}, {"code", 1, 1}};
  view.nodes[1].status.use = {{"chat", 1, 2}};
  const capacity_report report = survey_capacity(view).at(0);
  CHECK(report.used == work_cost{11, 22});
  const price_list seconds = seconds_on(chat().reference.value().costs);
  CHECK(report.input_tokens_per_second.value() ==
        Approx(1024 / seconds.of(typical_work()).prefill));
  CHECK(report.output_tokens_per_second.value() == Approx(256 / seconds.of(typical_work()).decode));
  view.nodes[1].state = node_state::down;
  CHECK(survey_capacity(view).at(0).used == work_cost{10, 20});
}

TEST_CASE_METHOD(leader_bench, "new targets need no new workers") {
  CHECK_THAT(change_chat([](auto& settings) { settings.targets.first_token_seconds = 2; }),
             Contains("first token 2s, tokens a second derived"));
  CHECK(std::pair(chat().version, chat().revision) ==
        std::pair<std::uint64_t, std::uint64_t>(2, 1));
}

} // namespace
} // namespace troupe::cluster
