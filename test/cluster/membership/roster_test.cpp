#include "cluster/membership/roster.hpp"

#include <catch2/catch.hpp>

#include "cluster/membership/seed_state.hpp"

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;

node_status status_of(const char* name, std::optional<std::uint64_t> term = std::nullopt) {
  return {.settings = {name}, .leads_in_term = term};
}

/// The roster of node a, whose file also lists b.
struct observer {
  time_point now;
  roster known{status_of("a"), {{"a"}, {"b"}}, std::nullopt, now};

  void stay_awake(duration time) {
    for (const time_point end = now + time; now < end;) {
      now += roster_tick;
      known.tick(now);
    }
  }

  [[nodiscard]] node_state state_of(const char* name) const {
    return known.view().find_node(name)->state;
  }
};

TEST_CASE("a node is down after its silence, and up at its next word") {
  observer a;
  CHECK(a.state_of("b") == node_state::joining);
  a.known.hear(status_of("b"), a.now);
  a.stay_awake(silence_limit - roster_tick);
  CHECK(a.state_of("b") == node_state::up);
  a.stay_awake(roster_tick);
  CHECK(a.state_of("b") == node_state::down);
  CHECK(a.known.hear(status_of("b"), a.now) == status_change::substance);
  CHECK(a.state_of("b") == node_state::up);
  CHECK(a.known.hear(status_of("b"), a.now) == status_change::none);
  CHECK(a.known.take_events().size() == 3);
}

TEST_CASE("news of load alone can wait, and goes only to nodes that route or may lead") {
  observer a;
  node_status b = status_of("b");
  b.replicas.push_back({.state = replica_state::ready});
  a.known.hear(b, a.now);
  b.replicas[0].load.running = 3;
  b.use.push_back({.endpoint = "chat", .decode = 7});
  CHECK(a.known.hear(b, a.now) == status_change::load);
  CHECK(a.known.view().find_node("b")->status == b);
  b.replicas[0].state = replica_state::draining;
  CHECK(a.known.hear(b, a.now) == status_change::substance);
  b.use[0].homeless = 1;
  CHECK(a.known.hear(b, a.now) == status_change::substance);

  node_status c = status_of("c");
  c.settings.controller = true;
  a.known.hear(c, a.now);
  CHECK(a.known.peers_to_tell(status_change::load) == std::vector<std::string>{"c"});
}

TEST_CASE("a node that was frozen declares nobody down for it") {
  observer a;
  a.known.hear(status_of("b"), a.now);
  a.now += 1min;
  a.stay_awake(2s);
  CHECK(a.state_of("b") == node_state::up);
  a.stay_awake(silence_limit);
  CHECK(a.state_of("b") == node_state::down);
}

TEST_CASE("no stale order is obeyed, also after a restart") {
  observer a;
  CHECK(a.known.obey({{.term = 5, .reign = 1, .serial = 9}}, a.now));
  roster restarted(status_of("a"), {}, a.known.order(), a.now);
  CHECK_FALSE(restarted.obey({{.term = 4, .reign = 2, .serial = 99}}, a.now));
  CHECK_FALSE(restarted.obey({{.term = 5, .reign = 2, .serial = 99}}, a.now));
  CHECK_FALSE(restarted.obey({{.term = 5, .reign = 1, .serial = 8}}, a.now));
  CHECK(restarted.obey({{.term = 5, .reign = 1, .serial = 10}}, a.now));
  CHECK(restarted.obey({{.term = 6, .reign = 2, .serial = 1}}, a.now));
}

TEST_CASE("the leader is the live node with the highest term") {
  observer a;
  a.known.hear(status_of("b", 2), a.now);
  a.known.hear(status_of("c", 1), a.now);
  CHECK(a.known.view().leader == "b");
  a.known.obey({{.term = 3}}, a.now);
  CHECK_FALSE(a.known.view().leader);
  a.known.hear(status_of("c", 3), a.now);
  a.stay_awake(silence_limit);
  CHECK_FALSE(a.known.view().leader);
}

TEST_CASE("the store says who is a member, and takes in those that speak up") {
  observer a;
  a.known.hear(status_of("d"), a.now);
  desired_state state = seed_state({.nodes = {{"c"}, {"a"}}});
  CHECK(enrol_live_nodes(state, a.known.view()));
  CHECK_FALSE(enrol_live_nodes(state, a.known.view()));
  a.known.obey({.stamp = {1}, .desired = state}, a.now);
  CHECK(a.known.peers_to_tell(status_change::substance) == std::vector<std::string>{"c", "d"});
}

TEST_CASE("a new store goes on from what a node remembers, once no other leader is followed") {
  observer a;
  const desired_state empty{.tenants = {{"from the file"}}};
  CHECK_FALSE(recall_state(empty, a.known.view()));
  node_status b = status_of("b");
  a.known.hear(b, a.now);
  CHECK(recall_state(empty, a.known.view()) ==
        desired_state{.version = 1, .tenants = empty.tenants});

  b.state_version = 4;
  a.known.hear(b, a.now);
  CHECK_FALSE(recall_state(empty, a.known.view()));
  b.remembered = {.term = 2, .version = 4};
  a.known.hear(b, a.now);
  CHECK(recall_state(empty, a.known.view()) ==
        desired_state{.term = 2, .version = 4, .recalled_version = 4});
  CHECK(recall_state({.version = 3}, a.known.view()) == desired_state{.version = 3});
}

TEST_CASE("a file's differences from the store are named") {
  const desired_state file = seed_state({.endpoints = {{"chat"}, {"code"}}, .tenants = {{"ads"}}});
  desired_state stored = file;
  stored.version = 9;
  CHECK(disagreements(file, stored).empty());
  stored.endpoints[0].settings.replicas = {2, 2};
  stored.tenants = {{"search"}};
  CHECK(disagreements(file, stored) ==
        std::vector<std::string>{"endpoint chat", "tenant ads", "tenant search"});
}

} // namespace
} // namespace troupe::cluster
