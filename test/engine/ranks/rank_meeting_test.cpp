#include "engine/ranks/rank_meeting.hpp"

#include <catch2/catch.hpp>

namespace troupe::engine {
namespace {

struct three_ranks {
  std::vector<kv_peer> ranks{{"a", "chat-0"}, {"a", "chat-0.1"}, {"b", "chat-0.2"}};
  rank_meeting leader{ranks, 0, {{"to 1"}, {"to 2"}}};

  [[nodiscard]] rank_meeting follower(std::uint32_t rank, const std::string& address) const {
    return {ranks, rank, {{address}}};
  }

  std::vector<addressed_letter> greet(std::uint32_t rank, const rank_meeting& author) {
    return leader.read(ranks[rank], author.greetings().at(0).letter.note.value());
  }

  void hand(rank_meeting& reader, const addressed_letter& mail) const {
    CHECK(reader.read(ranks[0], mail.letter.note.value()).empty());
  }
};

TEST_CASE_METHOD(three_ranks, "ranks meet once all are there, and until then any may be replaced") {
  CHECK(greet(1, follower(1, "gone")).empty());
  leader.lose(ranks[1]);
  CHECK(greet(2, follower(2, "two")).empty());
  rank_meeting first = follower(1, "one");
  first.lose(ranks[0]);
  hand(first, leader.greetings().at(0));
  CHECK_FALSE(first.has_met());

  const std::vector answers = greet(1, first);
  CHECK(leader.theirs() == std::vector<rank_meeting::addresses>{{"one"}, {"two"}});
  rank_meeting successor = follower(2, "another");
  hand(successor, answers.at(1));
  CHECK_FALSE(successor.has_met());
  hand(first, answers.at(0));
  CHECK(first.theirs().at(0).at(0) == "to 1");
  CHECK((first.has_met() && !first.end() && !leader.end()));
}

TEST_CASE_METHOD(three_ranks, "once they have met, the end of one is the end of all") {
  rank_meeting first = follower(1, "one");
  greet(2, follower(2, "two"));
  hand(first, greet(1, first).at(0));
  greet(1, first);
  leader.lose({"a", "chat-1"});
  REQUIRE_FALSE(leader.end());
  SECTION("a loss") {
    leader.lose(ranks[2]);
    CHECK(leader.end().value().error == "rank 2 has ended, or cannot be reached");
  }
  SECTION("a loss that only a successor's greeting shows") {
    greet(2, follower(2, "another"));
    hand(first, rank_meeting(ranks, 0, {{"new"}, {"newer"}}).greetings().at(0));
    CHECK((leader.end() && first.end()));
  }
  SECTION("a follower's own words") {
    CHECK(leader.read(ranks[1], {.error = "no room", .is_permanent = true}).empty());
    leader.lose(ranks[1]);
    CHECK(leader.end().value().error == "rank 1: no room");
    CHECK(leader.end().value().is_permanent);
  }
}

} // namespace
} // namespace troupe::engine
