#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "cluster/sharding/load_tally.hpp"
#include "cluster/sharding/site_table.hpp"
#include "cluster/sharding/slice_index.hpp"
#include "cluster/sharding/tenant_subset.hpp"
#include "cluster/types/shards.hpp"
#include "cluster/types/time.hpp"

namespace troupe::cluster {

/// Positions in the sites that the map was last given. Valid until its next call.
struct shard_reach {
  /// Where the tenant's requests may go. Empty only without sites.
  std::span<const std::uint32_t> subset;
  /// Those of them that own the key, in rising order. Empty without a key.
  std::span<const std::uint32_t> owners;
};

/// One router's copy of one domain's plan, and its account of the load there.
///
/// A tenant's subset is the larger of the plan's and what this router's own load calls for. A key
/// for which the plan has no owner in that subset goes by consistent hashing within it.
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
  struct tenant_state {
    tenant_subset subset;
    /// Of that subset. Empty until it is needed.
    key_ring ring;
    slice_index ring_index;
    /// Its position in the plan's tenants.
    std::optional<std::size_t> planned;
    slice_index plan_index;
    /// The usable owners of its replicated slices, by first key. A hot key may have hundreds.
    std::unordered_map<shard_key, std::vector<std::uint32_t>> replicated;
    /// The most since the last report.
    double waiting_units = 0;
  };

  tenant_state& state_of(const std::string& tenant, time_point now);
  void look_up_in_plan(const std::string& tenant, tenant_state& state) const;
  /// Those of the plan's that are in the subset.
  std::span<const std::uint32_t> planned_owners(tenant_state& state, shard_key key);

  shard_domain domain_;
  site_table table_;
  shard_plan plan_;
  /// From the plan's sites to the table's.
  site_positions positions_;
  /// Positions in the plan's tenants.
  std::unordered_map<std::string, std::size_t> planned_;
  std::unordered_map<std::string, tenant_state> tenants_;
  load_tally tally_;
  std::optional<time_point> tallied_since_;
  /// What `find` has last returned for a slice with one owner.
  std::vector<std::uint32_t> owners_;
};

} // namespace troupe::cluster
