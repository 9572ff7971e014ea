#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "cluster/sharding/key_space.hpp"
#include "cluster/types/shards.hpp"

namespace troupe::cluster {

inline const shard_domain chat_domain{"chat", "west"};

/// Of 100 units a minute each, dealt to the racks in turn.
inline std::vector<shard_site> some_sites(std::uint32_t count, std::uint32_t racks = 1) {
  std::vector<shard_site> sites;
  sites.reserve(count);
  for (std::uint32_t index = 0; index < count; ++index) {
    sites.push_back({{{"chat", index}, "node" + std::to_string(index)},
                     "rack" + std::to_string(index % racks),
                     100});
  }
  return sites;
}

inline shard_key key_number(std::uint64_t number) {
  return shard_key{scramble(number + 1)};
}

/// Their numbers, which unlike positions mean the same in any list of sites.
inline std::set<std::uint32_t> replicas_at(std::span<const std::uint32_t> positions,
                                           const std::vector<shard_site>& sites) {
  std::set<std::uint32_t> replicas;
  for (const std::uint32_t position : positions) {
    replicas.insert(sites.at(position).location.replica.index);
  }
  return replicas;
}

} // namespace troupe::cluster
