#include "cluster/sharding/shard_map.hpp"

#include <numeric>

namespace troupe::cluster {

void shard_map::follow(std::vector<shard_site> sites) {
  all_.resize(sites.size());
  std::iota(all_.begin(), all_.end(), 0);
}

void shard_map::adopt(shard_plan /*plan*/) {}

shard_reach shard_map::find(const std::string& /*tenant*/, std::optional<shard_key> key,
                            double /*waiting_units*/, time_point /*now*/) {
  if (!key || all_.empty()) {
    return {all_};
  }
  return {all_, std::span(all_).subspan(static_cast<std::uint64_t>(*key) % all_.size(), 1)};
}

void shard_map::charge(const std::string& /*tenant*/, std::optional<shard_key> /*key*/,
                       double /*units*/, time_point /*now*/) {}

shard_load shard_map::take_load(time_point /*now*/) {
  return {domain_};
}

} // namespace troupe::cluster
