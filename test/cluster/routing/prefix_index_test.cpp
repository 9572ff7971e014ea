#include "cluster/routing/prefix_index.hpp"

#include <algorithm>
#include <map>
#include <random>
#include <ranges>

#include <catch2/catch.hpp>

namespace troupe::cluster {
namespace {

using block_list = std::vector<std::uint64_t>;

/// The same, block by block.
struct plain_cache {
  void hold(const block_list& blocks) {
    for (const std::uint64_t block : blocks) {
      ++holders[block];
      std::erase(idle, block);
    }
  }

  void release(const block_list& blocks) {
    for (const std::uint64_t block : blocks | std::views::reverse) {
      if (--holders[block] == 0) {
        idle.push_back(block);
      }
    }
  }

  void trim(std::size_t capacity) {
    for (; holders.size() > capacity && !idle.empty(); idle.erase(idle.begin())) {
      holders.erase(idle.front());
    }
  }

  [[nodiscard]] std::size_t cached(const block_list& blocks) const {
    return std::ranges::count_if(blocks, [&](auto block) { return holders.contains(block); });
  }

  std::map<std::uint64_t, int> holders;
  block_list idle;
};

TEST_CASE("runs of blocks are held, matched and evicted as single blocks would be") {
  std::mt19937 random(GENERATE(range(0U, 20U)));
  prefix_index index;
  plain_cache plain;
  std::vector<block_list> held;
  for (int step = 0; step < 300; ++step) {
    block_list prompt;
    for (std::uint64_t hash = 1, length = random() % 12; prompt.size() < length;) {
      prompt.push_back(hash = (2 * hash) + (random() % 5 == 0 ? 1 : 0));
    }
    REQUIRE(index.match(prompt).cached == plain.cached(prompt));
    index.hold(prompt);
    plain.hold(prompt);
    held.push_back(prompt);
    while (held.size() > random() % 6) {
      std::swap(held[random() % held.size()], held.back());
      index.release(held.back());
      plain.release(held.back());
      held.pop_back();
    }
    index.trim(40);
    plain.trim(40);
    REQUIRE(index.held() == plain.holders.size() - plain.idle.size());
  }
}

} // namespace
} // namespace troupe::cluster
