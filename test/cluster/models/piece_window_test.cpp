#include "cluster/models/piece_window.hpp"

#include <catch2/catch.hpp>

namespace troupe::cluster {
namespace {

using offsets = std::vector<std::uint64_t>;
using verdict = piece_window::verdict;

constexpr std::uint64_t piece = piece_window::piece_bytes;
constexpr time_point dawn{};

TEST_CASE("a piece is asked for only once an earlier one has been taken") {
  const std::uint64_t size = 5 * piece + 7;
  piece_window window(size, 0, dawn);
  CHECK(window.requests(dawn) == offsets{0, piece, 2 * piece, 3 * piece});
  CHECK(window.requests(dawn + std::chrono::seconds(5)).empty());
  CHECK(window.accept(0, piece, size, dawn) == verdict::next);
  CHECK(window.requests(dawn) == offsets{4 * piece});
  for (std::uint64_t index = 1; index < 5; ++index) {
    CHECK(window.accept(index * piece, piece, size, dawn) == verdict::next);
  }
  CHECK(window.requests(dawn) == offsets{5 * piece});
  CHECK_FALSE(window.is_done());
  CHECK(window.accept(5 * piece, 7, size, dawn) == verdict::next);
  CHECK(window.is_done());
}

TEST_CASE("the window widens only while pieces come quickly") {
  using std::chrono::milliseconds;
  const std::uint64_t size = 1000 * piece;
  piece_window window(size, 0, dawn);
  time_point now = dawn;
  std::uint64_t asked = window.requests(now).size();
  const auto on_their_way_after = [&](milliseconds each) {
    for (int count = 0; count < 20; ++count) {
      now += each;
      REQUIRE(window.accept(window.received(), piece, size, now) == verdict::next);
      asked += window.requests(now).size();
    }
    return asked - (window.received() / piece);
  };
  CHECK(on_their_way_after(milliseconds(130)) == 4);
  CHECK(on_their_way_after(milliseconds(45)) == 6);
  CHECK(on_their_way_after(milliseconds(1)) == 8);
  CHECK(on_their_way_after(milliseconds(130)) == 4);
}

TEST_CASE("after a lost link a copy goes on from its last byte") {
  const std::uint64_t size = 2 * piece + 10;
  piece_window window(size, 5, dawn);
  CHECK(window.requests(dawn) == offsets{5, 5 + piece, 5 + 2 * piece});
  CHECK(window.accept(5, piece, size, dawn) == verdict::next);
  window.lose(dawn);
  CHECK(window.requests(dawn).empty());
  CHECK(window.accept(5 + 2 * piece, 5, size, dawn) == verdict::stale);
  CHECK(window.requests(dawn + piece_window::pause_after_loss) ==
        offsets{5 + piece, 5 + 2 * piece});
  CHECK_FALSE(window.has_stalled(dawn + piece_window::patience / 2));
  CHECK(window.has_stalled(dawn + piece_window::patience));
}

TEST_CASE("the first piece tells an unknown size, and a piece of another file is wrong") {
  piece_window window(std::nullopt, 0, dawn);
  CHECK(window.requests(dawn) == offsets{0});
  CHECK(window.accept(0, piece, piece + 1, dawn) == verdict::next);
  CHECK(window.requests(dawn) == offsets{piece});
  CHECK(window.accept(piece, 2, piece + 2, dawn) == verdict::wrong);
  CHECK(window.accept(piece, 0, piece + 1, dawn) == verdict::wrong);
  CHECK(piece_window(0, 0, dawn).is_done());
}

} // namespace
} // namespace troupe::cluster
