#include "engine/types/ranks.hpp"

#include <algorithm>

#include "engine/types/invariant.hpp"

namespace troupe::engine {

share_range even_share(rank_id rank, std::uint32_t total) {
  const auto start_of = [&](std::uint64_t index) {
    return static_cast<std::uint32_t>(total * index / rank.count);
  };
  return {start_of(rank.index), start_of(rank.index + 1) - start_of(rank.index)};
}

head_share share_of_heads(rank_id rank, std::uint32_t heads, std::uint32_t kv_heads) {
  invariant(rank.index < rank.count && rank.count <= heads, "each rank has a head");
  const std::uint32_t group = heads / kv_heads;
  if (rank.count <= kv_heads) {
    const share_range own = even_share(rank, kv_heads);
    return {own.times(group), own};
  }
  const std::uint32_t kv_head = (((rank.index + 1) * kv_heads) - 1) / rank.count;
  const share_range holders = even_share({kv_head, kv_heads}, rank.count);
  const share_range queries = even_share({rank.index - holders.first, holders.count}, group);
  return {{(kv_head * group) + queries.first, queries.count}, {kv_head, 1}};
}

share_range share_of_columns(rank_id rank, std::uint32_t columns) {
  constexpr std::uint32_t int8_group = 64;
  const std::uint32_t groups = (columns + int8_group - 1) / int8_group;
  if (groups < rank.count) {
    return even_share(rank, columns);
  }
  const share_range own = even_share(rank, groups).times(int8_group);
  return {own.first, std::min(own.count, columns - own.first)};
}

std::uint64_t model_outline::parameters_of(rank_id rank, std::uint64_t all) const {
  if (rank.count == 1) {
    return all;
  }
  const head_share own = share_of_heads(rank, heads, kv_heads);
  const std::uint64_t feed_forward = all - query_parameters - kv_parameters - table_parameters;
  return (query_parameters / heads * own.heads.count) +
         (kv_parameters / kv_heads * own.kv_heads.count) + (feed_forward / rank.count) +
         (rank.is_follower() ? 0 : table_parameters);
}

} // namespace troupe::engine
