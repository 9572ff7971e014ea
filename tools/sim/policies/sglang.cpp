#include "tools/sim/policies/catalog.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "tools/sim/policies/block_counts.hpp"
#include "tools/sim/policies/instant_policy.hpp"

namespace troupe::tools::sim {
namespace {

/// The `cache_aware` policy of SGLang's router with its defaults. While open requests are balanced,
/// a prompt goes where its longest known prefix first went, if that is enough of it. Any other goes
/// to the replica with the fewest. Its tree holds the prompts that it has routed, and learns
/// nothing of evictions.
class sglang_policy final : public instant_policy {
public:
  using instant_policy::instant_policy;

private:
  static constexpr double cache_threshold = 0.3;
  static constexpr std::uint32_t balance_difference = 64;
  static constexpr double balance_ratio = 1.5;
  static constexpr std::chrono::seconds eviction_interval{60};
  /// 2^26 characters for each replica, at four to a token.
  static constexpr std::ptrdiff_t most_blocks = (1U << 26U) / 4 / engine::block_tokens;

  struct node {
    std::size_t replica = 0;
    std::uint64_t last_use = 0;
  };

  std::size_t choose(engine::sequence_id /*id*/, std::span<const engine::token_id> prompt,
                     time_point now) override {
    if (now >= next_eviction_) {
      next_eviction_ = now + eviction_interval;
      evict();
    }
    const block_chain blocks = chain_of(prompt);
    const std::size_t chosen = pick(blocks, prompt.size());
    // Tails count as older, so that leaves are evicted first.
    for (const std::uint64_t hash : blocks | std::views::reverse) {
      tree_.try_emplace(hash, node{chosen}).first->second.last_use = ++uses_;
    }
    return chosen;
  }

  [[nodiscard]] std::size_t pick(const block_chain& blocks, std::size_t tokens) const {
    const auto loads = open_requests();
    const auto [least, most] = std::ranges::minmax_element(loads);
    const bool is_imbalanced =
        *most - *least > balance_difference && *most > balance_ratio * *least;
    const auto unknown =
        std::ranges::find_if_not(blocks, [this](auto hash) { return tree_.contains(hash); });
    const auto matched = static_cast<double>(unknown - blocks.begin()) * engine::block_tokens;
    if (!is_imbalanced && matched > cache_threshold * static_cast<double>(tokens)) {
      return tree_.at(*std::prev(unknown)).replica;
    }
    return static_cast<std::size_t>(least - loads.begin());
  }

  void evict() {
    if (std::ssize(tree_) <= most_blocks) {
      return;
    }
    std::vector<std::vector<std::uint64_t>> uses(replicas());
    for (const auto& [hash, block] : tree_) {
      uses[block.replica].push_back(block.last_use);
    }
    std::vector<std::uint64_t> oldest_kept(replicas());
    for (std::size_t replica = 0; replica < replicas(); ++replica) {
      if (auto& own = uses[replica]; std::ssize(own) > most_blocks) {
        std::ranges::nth_element(own, own.end() - most_blocks);
        oldest_kept[replica] = *(own.end() - most_blocks);
      }
    }
    std::erase_if(tree_, [&](const auto& entry) {
      return entry.second.last_use < oldest_kept[entry.second.replica];
    });
  }

  std::unordered_map<std::uint64_t, node> tree_;
  std::uint64_t uses_ = 0;
  time_point next_eviction_ = dawn + eviction_interval;
};

} // namespace

std::unique_ptr<policy> make_sglang(fleet_port& fleet, const fleet_settings& settings) {
  return std::make_unique<sglang_policy>(fleet, settings);
}

} // namespace troupe::tools::sim
