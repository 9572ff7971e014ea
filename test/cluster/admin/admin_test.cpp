#include <catch2/catch.hpp>

#include "cluster/admin/drain_check.hpp"
#include "cluster/admin/edits.hpp"
#include "cluster/admin/event_history.hpp"
#include "cluster/admin/open_commands.hpp"

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t gigabyte = 1'000'000'000;

/// Nodes a and b have room for one replica each, and a runs the only one of `chat`.
struct two_nodes {
  desired_state state{.term = 2, .version = 8};
  cluster_view view{.self = "a", .order = node_order{.desired = {.term = 2, .version = 7}}};

  two_nodes() {
    for (const char* name : {"a", "b"}) {
      state.nodes.push_back({{.name = name}});
      view.nodes.push_back(
          {{.settings = {.name = name}, .capacity = {1, 3 * gigabyte}}, node_state::up});
    }
    run("chat", 0);
  }

  void run(const std::string& endpoint, std::size_t node) {
    const config::endpoint_settings settings{.name = endpoint, .model = endpoint};
    state.endpoints.push_back({settings, 1, 1});
    view.nodes[node].status.assignments.push_back(
        {.replica = {endpoint, 0}, .settings = settings, .weight_bytes = 2 * gigabyte});
  }

  [[nodiscard]] std::string obstacle(const std::string& node) const {
    return obstacle_to_drain(node, state, view).value_or("none");
  }
};

TEST_CASE_METHOD(two_nodes, "a drain needs a place for each endpoint's last replica") {
  CHECK(obstacle("a") == "none");
  CHECK(obstacle("b") == "none");
  SECTION("the other node is full") {
    run("code", 1);
    CHECK_THAT(obstacle("a"), Catch::Contains("chat") && Catch::Contains("not enough memory"));
  }
  SECTION("two endpoints cannot count on the same room") {
    run("code", 0);
    CHECK_THAT(obstacle("a"), Catch::Contains("code"));
  }
  SECTION("an earlier drain counts before its replica has moved") {
    state.nodes[0].drain = drain_mode::gentle;
    CHECK_THAT(obstacle("b"), Catch::Contains("no other node is up"));
  }
}

TEST_CASE_METHOD(two_nodes, "a prefill replica is no refuge for an endpoint's last decoder") {
  state.endpoints[0].settings.split.emplace();
  assignment& decoder = view.nodes[0].status.assignments[0];
  decoder.role = replica_role::decode;
  decoder.grant.memory_bytes = 3 * gigabyte;
  assignment& prefiller = view.nodes[1].status.assignments.emplace_back(decoder);
  prefiller.replica.index = 1;
  prefiller.role = replica_role::prefill;
  CHECK_THAT(obstacle("a"), Catch::StartsWith("the last decode replica of endpoint chat"));
  CHECK(obstacle("b") == "none");
}

TEST_CASE_METHOD(two_nodes, "a role is scaled without a restart, and a split takes one") {
  const auto scale = [&](const scale_target& target) {
    const edit_result result = edit_state(scale_endpoint{"chat", target}, {}, state, view);
    state = result.next.value_or(state);
    ++state.version;
    return result.outcome.message;
  };
  const config::replica_range two{2, 2};
  CHECK_THAT(scale({{}, two}), Catch::Contains("give both counts"));
  CHECK(scale({{}, two, two}) ==
        "endpoint chat is updated: revision 9, model chat, prefill 2 and decode 2");
  CHECK(scale({{}, std::nullopt, config::replica_range{3, 4}}) ==
        "endpoint chat is scaled from prefill 2 and decode 2 to prefill 2 and decode 3:4");
  CHECK(state.endpoints[0].revision == 9);
  CHECK_THAT(scale({two}), Catch::Contains("which of the two"));
}

TEST_CASE_METHOD(two_nodes, "the leader refuses a token that an ingress still takes") {
  state.tokens.push_back({"ci", "new hash", admin_role::admin});
  const auto fault = [&](const std::string& hash) {
    return edit_state(restart_endpoint{"chat"}, {"ci", admin_role::admin, hash}, state, view)
        .outcome.fault;
  };
  CHECK(fault("old hash") == admin_fault::revoked);
  CHECK_FALSE(fault("new hash"));
}

TEST_CASE_METHOD(two_nodes, "a restore passes the revisions of replicas that outlived the store") {
  view.nodes[1].status.replicas.push_back({.id = {"chat", 3}, .revision = 40});
  desired_state backup{.version = 30, .endpoints = state.endpoints};
  backup.endpoints[0].settings.model = "earlier";
  const desired_state next =
      edit_state(restore_backup{backup}, {}, state, view).next.value_or(desired_state{});
  CHECK(next.version == 41);
  CHECK(next.endpoints.at(0).revision == 41);
  CHECK(next.nodes == state.nodes);
}

TEST_CASE_METHOD(two_nodes, "a command is answered once, and a change only when the view has it") {
  using answer_list = std::vector<std::optional<admin_fault>>;
  answer_list answers;
  const auto keep = [&](const admin_outcome& outcome) { answers.push_back(outcome.fault); };
  const time_point start;
  open_commands open(1);
  const std::uint64_t id = open.add("b", keep, view, start).value_or(0);
  answer_list expected{admin_fault::outcome_unknown};

  SECTION("the view follows the reply") {
    open.hear("b", id, {.mark = state_mark{2, 8}}, view);
    open.lose_link("b");
    open.follow(view, start + 1s);
    CHECK(answers.empty());
    view.order = {.desired = state};
    open.follow(view, start + 2s);
    expected = {std::nullopt};
  }
  SECTION("a higher version of an earlier term is not the change") {
    open.hear("b", id, {.mark = state_mark{3, 2}}, view);
    CHECK(answers.empty());
    open.follow(view, start + command_timeout);
  }
  SECTION("the link breaks") {
    open.lose_link("b");
  }
  SECTION("the node goes down") {
    view.nodes[1].state = node_state::down;
    open.follow(view, start + 1s);
  }
  CHECK(answers == expected);
  open.hear("b", id, {}, view);
  open.abandon_all();
  CHECK(answers == expected);
}

TEST_CASE("the event history is bounded, and its cursors rise when the clock does not") {
  event_history history;
  const std::uint64_t first = history.add({.node = "b"}, 77, 5000ms).cursor;
  for (std::size_t count = 0; count < event_capacity; ++count) {
    history.add({.node = "a"}, std::nullopt, 1000ms);
  }
  const std::vector<kept_event> kept = history.find({.limit = 2 * event_capacity});
  CHECK(kept.size() == event_capacity);
  CHECK(kept.front().cursor == first + 1);
  CHECK(history.latest_from("b") == 77);
  CHECK(event_history(kept).add({}, std::nullopt, 0ms).cursor == kept.back().cursor + 1);
}

TEST_CASE_METHOD(two_nodes, "the first endpoint is the default until it goes or another is named") {
  const auto edit = [&](const state_command& command) {
    edit_result result = edit_state(command, {}, state, view);
    state = result.next.value_or(state);
    ++state.version;
    return result.outcome;
  };
  edit(put_endpoint{{.name = "bert", .model = "m"}});
  edit(put_endpoint{{.name = "apple", .model = "m"}});
  CHECK(state.default_endpoint == "chat");
  CHECK(edit(delete_endpoint{"chat"}).changes.size() == 1);
  CHECK(state.default_endpoint == "bert");
  CHECK(edit(apply_settings{.default_endpoint = "apple"}).changes.at(0).kind == "default_endpoint");
  CHECK(state.default_endpoint == "apple");
  CHECK_THAT(edit(apply_settings{.default_endpoint = "pear"}).message, Catch::Contains("pear"));
  CHECK(state.default_endpoint == "apple");
}

} // namespace
} // namespace troupe::cluster
