#include "cluster/placement/office.hpp"

#include <fmt/format.h>
#include <catch2/catch.hpp>

#include "test/cluster/placement/world.hpp"

namespace troupe::cluster {
namespace {

/// Node a, elected with version 5 of term 2 in its store. Each call returns what it then does.
class elected_node {
public:
  world nodes{{"a", "b"}, 1};

  elected_node() { nodes.view.self = "a"; }

  std::string advance() {
    office_.advance(known());
    return transcript();
  }

  std::string stored() {
    office_.stored(known());
    return advance();
  }

  std::string propose(const std::string& name, bool changes = true) {
    const auto edit = [changes](desired_state& /*state*/, const cluster_view& /*view*/) {
      return changes;
    };
    office_.propose({edit, [this, name](const std::optional<std::string>& failure) {
                       lines_.push_back(name + ": " + failure.value_or("done"));
                     }});
    return advance();
  }

  std::string resign() {
    office_.resign("why");
    return transcript();
  }

  void lead() {
    advance();
    stored();
  }

  [[nodiscard]] std::optional<std::uint64_t> term() const { return office_.term(); }

private:
  [[nodiscard]] office::outlook known() const { return {nodes.view, advice_, nodes.now}; }

  [[nodiscard]] desired_state in_store() const {
    desired_state state = nodes.desired;
    state.version = 5;
    state.term = 2;
    return state;
  }

  std::string transcript() {
    for (const office_effect& effect : office_.take_effects()) {
      if (const auto* save = std::get_if<store_state>(&effect)) {
        lines_.push_back(fmt::format("store {} in {}", save->state.version, save->state.term));
      } else if (const auto* order = std::get_if<give_order>(&effect)) {
        lines_.push_back(fmt::format("order {} to {}", order->order.desired.version, order->node));
      } else if (const auto* answer = std::get_if<answer_proposal>(&effect)) {
        answer->done(answer->failure);
      } else if (const std::string& kind = std::get<event>(effect).kind; kind.starts_with("lead")) {
        lines_.push_back(kind);
      }
    }
    return fmt::format("{}", fmt::join(std::exchange(lines_, {}), "; "));
  }

  std::optional<scaling_advice> advice_{std::in_place};
  office office_{in_store(),
                 {.random = [] { return 77; }, .fits_in_store = [](const auto&) { return true; }}};
  std::vector<std::string> lines_;
};

TEST_CASE("a leader gives no order before the store has a term above all that were obeyed") {
  elected_node leader;
  leader.nodes.node('b').status.obeyed.term = 6;
  CHECK(leader.propose("early") == "early: this node does not lead; store 5 in 7");
  CHECK_FALSE(leader.term());
  CHECK(leader.stored() == "leader_elected; order 5 to a; order 5 to b");
  CHECK(leader.term() == 7);
}

TEST_CASE("proposals take turns, and each is answered after its orders") {
  elected_node leader;
  leader.lead();
  CHECK(leader.propose("first") == "store 6 in 3");
  CHECK(leader.propose("declined", false).empty());
  CHECK(leader.propose("second").empty());
  CHECK(leader.stored() == "order 6 to a; order 6 to b; first: done; declined: done; store 7 in 3");
  CHECK(leader.stored() == "order 7 to a; order 7 to b; second: done");
}

TEST_CASE("a leader that loses office tells each proposer how far it came") {
  elected_node leader;
  leader.lead();
  leader.propose("first");
  leader.propose("second");
  CHECK(leader.resign() ==
        "first: the leader lost office while it was saving the change: why; "
        "second: the leader lost office before it came to the change: why; leader_deposed");
}

TEST_CASE("only so many proposals wait") {
  elected_node leader;
  leader.advance();
  for (std::size_t count = 0; count < office::max_waiting_proposals; ++count) {
    REQUIRE(leader.propose("waiting").empty());
  }
  CHECK(leader.propose("last") == "last: 256 changes are waiting already");
}

TEST_CASE("an outranked leader does not outbid a rival that still leads") {
  elected_node leader;
  leader.lead();
  leader.nodes.node('b').status.obeyed = {9, 1};
  leader.nodes.view.leader = "b";
  CHECK(leader.advance().empty());
  CHECK_FALSE(leader.term());
  leader.nodes.view.leader.reset();
  CHECK(leader.advance() == "store 5 in 10");
}

} // namespace
} // namespace troupe::cluster
