#include "tools/sim/policies/catalog.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "tools/sim/policies/instant_policy.hpp"
#include "tools/sim/policies/kv_event_index.hpp"

namespace troupe::tools::sim {
namespace {

/// llm-d's endpoint picker with its precise prefix index. It takes the highest of
///
///     3 × matched share of the prompt + 2 × (Qmax − Q) / (Qmax − Qmin) + 2 × free share of KV
///
/// The index has KV events, and for a while the prompts that were just routed. The waiting queue Q
/// and the KV in use are scraped, each replica on a timer of its own.
class llm_d_policy final : public instant_policy {
public:
  llm_d_policy(fleet_port& fleet, const fleet_settings& settings)
      : instant_policy(fleet, settings),
        pods_(settings.replicas),
        kv_blocks_(settings.hardware.kv_blocks) {}

  void watch(std::size_t replica, const engine::step_batch& batch) override {
    pods_[replica].cache.watch(batch);
  }

  void hear(std::size_t replica, std::vector<engine::sequence_update> updates,
            time_point now) override {
    scrapes_.stir(now);
    instant_policy::hear(replica, std::move(updates), now);
  }

  [[nodiscard]] std::optional<time_point> next_wake() const override { return scrapes_.next(); }

  void wake(time_point /*now*/) override {
    for (auto replica = scrapes_.beat() % phases; replica < replicas(); replica += phases) {
      pods_[replica].metrics = fleet().load(replica);
    }
  }

private:
  static constexpr double prefix_weight = 3;
  static constexpr double queue_weight = 2;
  static constexpr double kv_weight = 2;
  static constexpr std::chrono::milliseconds scrape_interval{50};
  static constexpr int phases = 5;
  static constexpr std::chrono::seconds speculation_time{2};

  struct pod {
    kv_event_index cache;
    block_counts speculated;
    engine::replica_load metrics;
  };

  struct speculation {
    time_point expires;
    std::size_t replica = 0;
    block_chain blocks;
  };

  std::size_t choose(engine::sequence_id /*id*/, std::span<const engine::token_id> prompt,
                     time_point now) override {
    scrapes_.stir(now);
    for (; !guesses_.empty() && guesses_.front().expires <= now; guesses_.pop_front()) {
      pods_[guesses_.front().replica].speculated.remove(guesses_.front().blocks);
    }
    block_chain blocks = chain_of(prompt);
    const auto queues = std::ranges::minmax_element(
        pods_, {}, [](const pod& each) { return each.metrics.waiting; });
    const double shortest = queues.min->metrics.waiting;
    const double longest = queues.max->metrics.waiting;
    const auto all_blocks = static_cast<double>(std::max<std::size_t>(blocks.size(), 1));
    const std::size_t chosen = lowest_by([&](std::size_t replica) {
      const auto& [cache, speculated, metrics] = pods_[replica];
      const std::size_t matched = std::max(cache.blocks().match(blocks), speculated.match(blocks));
      const double prefix = static_cast<double>(matched) / all_blocks;
      const double queue =
          longest > shortest ? (longest - metrics.waiting) / (longest - shortest) : 1;
      const double kv = 1 - (metrics.kv_blocks_held / kv_blocks_);
      return -((prefix_weight * prefix) + (queue_weight * queue) + (kv_weight * kv));
    });
    pods_[chosen].speculated.add(blocks);
    guesses_.push_back({now + speculation_time, chosen, std::move(blocks)});
    return chosen;
  }

  std::vector<pod> pods_;
  double kv_blocks_;
  std::deque<speculation> guesses_;
  /// A load changes only with an arrival or a step, so one more round after either is enough.
  metronome scrapes_{scrape_interval / phases, scrape_interval};
};

} // namespace

std::unique_ptr<policy> make_llm_d(fleet_port& fleet, const fleet_settings& settings) {
  return std::make_unique<llm_d_policy>(fleet, settings);
}

} // namespace troupe::tools::sim
