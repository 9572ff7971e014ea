#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cluster/types/shards.hpp"
#include "cluster/types/time.hpp"

namespace troupe::cluster {

/// Positions in the sites that the map was last given. Valid until its next call.
struct shard_reach {
  /// Where the tenant's requests may go. Empty only without sites.
  std::span<const std::uint32_t> subset;
  /// Those of them that own the key. Empty without a key.
  std::span<const std::uint32_t> owners;
};

/// One router's copy of one domain's plan, and its account of the load there.
class shard_map {
public:
  explicit shard_map(shard_domain domain) : domain_(std::move(domain)) {}

  /// Cheap if only their speeds have changed.
  void follow(std::vector<shard_site> sites);
  void adopt(shard_plan plan);

  /// `waiting_units` is the tenant's work that waits at this router, this request included.
  [[nodiscard]] shard_reach find(const std::string& tenant, std::optional<shard_key> key,
                                 double waiting_units, time_point now);
  /// Counts a request, whether it is served or refused.
  void charge(const std::string& tenant, std::optional<shard_key> key, double units,
              time_point now);
  [[nodiscard]] shard_load take_load(time_point now);

private:
  shard_domain domain_;
  std::vector<std::uint32_t> all_;
};

} // namespace troupe::cluster
