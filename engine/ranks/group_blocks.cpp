#include "engine/ranks/group_blocks.hpp"

#include <algorithm>

#include "engine/ranks/rank_orders.hpp"
#include "engine/types/invariant.hpp"

namespace troupe::engine {
namespace {

std::byte* start_of(const pool_memory& pool, block_id block) {
  invariant(static_cast<std::uint32_t>(block) < pool.blocks, "a block is in the pool");
  return pool.start + (static_cast<std::size_t>(block) * pool.block_bytes);
}

void read_own(const pool_memory& pool, block_id block, std::span<std::byte> target) {
  if (pool.access != nullptr) {
    pool.access->read(block, target);
  } else {
    std::copy_n(start_of(pool, block), target.size(), target.begin());
  }
}

void write_own(const pool_memory& pool, block_id block, std::span<const std::byte> source) {
  if (pool.access != nullptr) {
    pool.access->write(block, source);
  } else {
    std::ranges::copy(source, start_of(pool, block));
  }
}

} // namespace

group_blocks::group_blocks(rank_group& group, pool_memory own, const architecture& whole)
    : group_(group), own_(own), layers_(whole.layers.size()), kv_heads_(whole.kv_heads) {
  for (std::uint32_t rank = 0; rank < group.self.count; ++rank) {
    shares_.push_back(
        share_of_heads({rank, group.self.count}, whole.heads, whole.kv_heads).kv_heads);
  }
  page_bytes_ = own.block_bytes / layers_ / shares_.front().count;
}

std::span<std::byte> group_blocks::part_of(std::size_t rank) {
  part_.resize(block_bytes());
  return std::span(part_).first(layers_ * shares_[rank].count * page_bytes_);
}

template <class Visit>
void group_blocks::for_each_layer(std::size_t rank, const Visit& visit) {
  const std::size_t bytes = shares_[rank].count * page_bytes_;
  for (std::size_t layer = 0; layer < layers_; ++layer) {
    visit(part_of(rank).subspan(layer * bytes, bytes),
          ((layer * kv_heads_) + shares_[rank].first) * page_bytes_);
  }
}

// Of ranks with a copy of the same head, the first is asked.
void group_blocks::read(block_id block, std::span<std::byte> target) {
  const auto has_own_heads = [&](std::size_t rank) { return shares_[rank] != shares_[rank - 1]; };
  const auto place = [&](std::span<const std::byte> pages, std::size_t offset) {
    std::ranges::copy(pages, &target[offset]);
  };
  for (std::size_t rank = 1; rank < shares_.size(); ++rank) {
    if (has_own_heads(rank)) {
      send_head(*group_.links[rank - 1].blocks,
                {order_kind::read, static_cast<std::uint32_t>(block)});
    }
  }
  read_own(own_, block, part_of(0));
  for_each_layer(0, place);
  for (std::size_t rank = 1; rank < shares_.size(); ++rank) {
    if (has_own_heads(rank)) {
      group_.links[rank - 1].blocks->receive(part_of(rank));
      for_each_layer(rank, place);
    }
  }
}

void group_blocks::write(block_id block, std::span<const std::byte> source) {
  const auto take = [&](std::span<std::byte> pages, std::size_t offset) {
    std::copy_n(&source[offset], pages.size(), pages.begin());
  };
  for (std::size_t rank = 1; rank < shares_.size(); ++rank) {
    rank_channel& follower = *group_.links[rank - 1].blocks;
    for_each_layer(rank, take);
    send_head(follower, {order_kind::write, static_cast<std::uint32_t>(block)});
    follower.send(part_of(rank));
  }
  for_each_layer(0, take);
  write_own(own_, block, part_of(0));
  // A step may read the block as soon as this returns.
  for (rank_link& link : group_.links) {
    receive_head(*link.blocks);
  }
}

void group_blocks::prepare() {
  if (own_.access != nullptr) {
    own_.access->prepare();
  }
}

void serve_blocks(rank_channel& leader, pool_memory own) {
  std::vector<std::byte> part;
  while (true) {
    const order_head head = receive_head(leader);
    part.resize(own.block_bytes);
    if (head.kind == order_kind::read) {
      read_own(own, block_id{head.number}, part);
      leader.send(part);
    } else {
      leader.receive(part);
      write_own(own, block_id{head.number}, part);
      send_head(leader, head);
    }
  }
}

} // namespace troupe::engine
