#include "tools/sim/policies/catalog.hpp"

#include <unordered_map>
#include <utility>

#include "tools/sim/policies/instant_policy.hpp"
#include "tools/sim/policies/kv_event_index.hpp"

namespace troupe::tools::sim {
namespace {

/// NVIDIA Dynamo's KV router with its defaults. It takes the lowest, in blocks, of
///
///     uncached prompt of the requests that have no token yet, and of this one
///       + distinct prompt blocks of the open requests, and of this one
///
/// and among equals the replica with the least in its cache. KV events tell it what is cached.
class dynamo_policy final : public instant_policy {
public:
  dynamo_policy(fleet_port& fleet, const fleet_settings& settings)
      : instant_policy(fleet, settings), workers_(settings.replicas) {}

  void watch(std::size_t replica, const engine::step_batch& batch) override {
    workers_[replica].cache.watch(batch);
  }

  void hear(std::size_t replica, std::vector<engine::sequence_update> updates,
            time_point now) override {
    worker& host = workers_[replica];
    for (const engine::sequence_update& update : updates) {
      if (update.cached_tokens || update.end) {
        host.prefill_tokens -= std::exchange(requests_.at(update.id).prefill_tokens, 0);
      }
      if (update.end) {
        host.active.remove(requests_.extract(update.id).mapped().blocks);
      }
    }
    instant_policy::hear(replica, std::move(updates), now);
  }

private:
  struct worker {
    kv_event_index cache;
    block_counts active;
    std::size_t prefill_tokens = 0;
  };

  struct open_request {
    block_chain blocks;
    std::size_t prefill_tokens = 0;
  };

  std::size_t choose(engine::sequence_id id, std::span<const engine::token_id> prompt,
                     time_point /*now*/) override {
    block_chain blocks = chain_of(prompt);
    const auto uncached_on = [&](const worker& host) {
      return prompt.size() - (host.cache.blocks().match(blocks) * engine::block_tokens);
    };
    const std::size_t chosen = lowest_by([&](std::size_t replica) {
      const worker& host = workers_[replica];
      const std::size_t decode_blocks =
          host.active.size() + blocks.size() - host.active.match(blocks);
      return std::pair(
          host.prefill_tokens + uncached_on(host) + (decode_blocks * engine::block_tokens),
          host.cache.blocks().size());
    });
    worker& host = workers_[chosen];
    const std::size_t uncached = uncached_on(host);
    host.prefill_tokens += uncached;
    host.active.add(blocks);
    requests_.emplace(id, open_request{std::move(blocks), uncached});
    return chosen;
  }

  std::vector<worker> workers_;
  std::unordered_map<engine::sequence_id, open_request> requests_;
};

} // namespace

std::unique_ptr<policy> make_dynamo(fleet_port& fleet, const fleet_settings& settings) {
  return std::make_unique<dynamo_policy>(fleet, settings);
}

} // namespace troupe::tools::sim
