#pragma once

#include <cstddef>
#include <vector>

#include "engine/model/architecture.hpp"
#include "engine/ports/block_mover.hpp"
#include "engine/ports/rank_channel.hpp"

namespace troupe::engine {

/// Gathers a block from all ranks, and scatters one to them. It then looks as it would on a single
/// rank, so it can go to a group of any size.
class group_blocks final : public block_access {
public:
  /// `own` is rank 0's pool. `group` must outlive it.
  group_blocks(rank_group& group, pool_memory own, const architecture& whole);

  [[nodiscard]] std::size_t block_bytes() const { return layers_ * kv_heads_ * page_bytes_; }

  void read(block_id block, std::span<std::byte> target) override;
  void write(block_id block, std::span<const std::byte> source) override;
  void prepare() override;

private:
  /// Calls `visit(part, offset)` with each layer of a rank's part, and its place in the whole.
  template <class Visit>
  void for_each_layer(std::size_t rank, const Visit& visit);
  [[nodiscard]] std::span<std::byte> part_of(std::size_t rank);

  rank_group& group_;
  pool_memory own_;
  std::size_t layers_;
  std::size_t kv_heads_;
  /// The KV heads of each rank.
  std::vector<share_range> shares_;
  std::size_t page_bytes_ = 0;
  std::vector<std::byte> part_;
};

/// A follower's side: answers until the channel throws.
[[noreturn]] void serve_blocks(rank_channel& leader, pool_memory own);

} // namespace troupe::engine
