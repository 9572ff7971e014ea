#include "engine/ranks/group_executor.hpp"

#include <utility>

#include "engine/ranks/group_blocks.hpp"
#include "engine/ranks/rank_orders.hpp"

namespace troupe::engine {
namespace {

class group_executor final : public executor {
public:
  group_executor(std::unique_ptr<executor> own, std::shared_ptr<rank_group> group,
                 const architecture& whole)
      : group_(std::move(group)),
        own_(std::move(own)),
        blocks_(*group_, own_->pool(), whole),
        facts_(own_->facts()) {
    facts_.kv_block_bytes = blocks_.block_bytes();
  }

  [[nodiscard]] const replica_facts& facts() const override { return facts_; }
  [[nodiscard]] std::uint32_t step_tokens() const override { return own_->step_tokens(); }

  [[nodiscard]] pool_memory pool() override {
    return {.block_bytes = facts_.kv_block_bytes, .blocks = facts_.kv_blocks, .access = &blocks_};
  }

  std::vector<scored_token> run(const step_batch& batch) override {
    encode_step(batch, words_);
    tell_followers(order_kind::run, words_);
    std::vector<scored_token> tokens = own_->run(batch);
    // Without readouts no sum follows the last layer's keys and values, so a follower may still be
    // writing them when a transfer comes to read. It answers this order only after that.
    if (batch.readouts.empty()) {
      discard({});
    }
    return tokens;
  }

  [[nodiscard]] std::vector<block_id> scratch_blocks() const override {
    return own_->scratch_blocks();
  }

  void populate(block_id block) override {
    tell_followers(order_kind::populate, std::span(&block, 1));
    own_->populate(block);
  }

  // A transfer may write to them next, which must not overtake this.
  void discard(std::span<const block_id> blocks) override {
    tell_followers(order_kind::discard, blocks);
    own_->discard(blocks);
    for (rank_link& link : group_->links) {
      receive_head(*link.steps);
    }
  }

private:
  void tell_followers(order_kind kind, std::span<const block_id> words) {
    for (rank_link& link : group_->links) {
      send_head(*link.steps, {kind, static_cast<std::uint32_t>(words.size())});
      link.steps->send(std::as_bytes(words));
    }
  }

  std::shared_ptr<rank_group> group_;
  std::unique_ptr<executor> own_;
  group_blocks blocks_;
  replica_facts facts_;
  std::vector<block_id> words_;
};

} // namespace

std::unique_ptr<executor> lead_group(std::unique_ptr<executor> own,
                                     std::shared_ptr<rank_group> group, const architecture& whole) {
  return std::make_unique<group_executor>(std::move(own), std::move(group), whole);
}

} // namespace troupe::engine
