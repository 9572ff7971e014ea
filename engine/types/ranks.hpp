#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// With tensor parallelism a replica is a group of workers, its ranks. Each has some of the heads
// and feed-forward columns of every layer. Rank 0 also has the embeddings, schedules and samples;
// the others are its followers.

namespace troupe::engine {

struct rank_id {
  std::uint32_t index = 0;
  std::uint32_t count = 1;

  [[nodiscard]] bool is_follower() const { return index > 0; }
};

/// Consecutive heads, columns or rows.
struct share_range {
  std::uint32_t first = 0;
  std::uint32_t count = 0;

  [[nodiscard]] share_range times(std::uint32_t each) const { return {first * each, count * each}; }
  bool operator==(const share_range&) const = default;
};

struct head_share {
  share_range heads;
  share_range kv_heads;
};

/// Parts differ by one at most, and rank 0's is never the larger.
share_range even_share(rank_id rank, std::uint32_t total);

/// With more ranks than KV heads, several hold a copy of one and divide its query heads. There must
/// be no more ranks than heads.
head_share share_of_heads(rank_id rank, std::uint32_t heads, std::uint32_t kv_heads);

/// In whole groups of int8 weights where there are enough, so that a split changes no weight.
share_range share_of_columns(rank_id rank, std::uint32_t columns);

/// What it takes to tell the size of each rank's share without the model's files.
struct model_outline {
  std::uint32_t heads = 0;
  std::uint32_t kv_heads = 0;
  /// Those that go with the query heads, with the KV heads, and to rank 0 alone.
  std::uint64_t query_parameters = 0;
  std::uint64_t kv_parameters = 0;
  std::uint64_t table_parameters = 0;
  /// Present if it takes pictures: the weights that a worker of its media pool holds.
  std::optional<std::uint64_t> media_bytes;

  /// Of a model that has `all`.
  [[nodiscard]] std::uint64_t parameters_of(rank_id rank, std::uint64_t all) const;
  bool operator==(const model_outline&) const = default;
};

/// Begins the part of a numerics id that names its ranks.
inline constexpr std::string_view ranks_mark = "-tp";

/// Replicas for which this is equal can use each other's KV blocks.
inline std::string_view numerics_of_blocks(std::string_view numerics_id) {
  return numerics_id.substr(0, numerics_id.find(ranks_mark));
}

/// What rank 0 and a follower say to each other over the actors' links. Steps go beside it.
struct rank_note {
  /// Of the author's channels to the addressee. They are repeated until all have met.
  std::vector<std::string> addresses;
  /// From rank 0: the addresses that it answers, which may be those of an earlier worker.
  std::vector<std::string> answers;
  /// From a follower: it has been told to stop, and waits for rank 0 to finish its sequences.
  bool is_leaving = false;
  /// From a follower: why it ends, and whether its successor would too.
  std::optional<std::string> error;
  bool is_permanent = false;

  bool operator==(const rank_note&) const = default;
};

} // namespace troupe::engine
