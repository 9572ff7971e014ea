#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cluster/sharding/shard_changes.hpp"
#include "cluster/sharding/site_table.hpp"
#include "cluster/sharding/slice_balancing.hpp"
#include "cluster/sharding/tenant_subset.hpp"
#include "cluster/types/shards.hpp"
#include "cluster/types/time.hpp"

namespace troupe::cluster {

/// Divides each tenant's keys among its subset of one domain's replicas, so that all replicas have
/// like loads for their speed, and few keys change hands. It starts from the consistent hashing
/// that routers use without it.
///
/// A round sizes the subsets, then for each tenant splits, merges, replicates and moves slices.
class sharder {
public:
  static constexpr std::chrono::seconds round_interval{10};

  explicit sharder(shard_domain domain);

  /// Takes effect at the next tick.
  void follow(std::vector<shard_site> sites, time_point now);
  void report(const shard_load& load, time_point now);
  /// Goes on from another sharder's plan, if that is sound and later than its own.
  void resume(const shard_plan& plan, time_point now);
  /// To be called every second or two. True if there is a new plan.
  bool tick(time_point now);

  /// Of generation 0 until there is one.
  [[nodiscard]] const shard_plan& plan() const { return plan_; }
  /// What the round that made the plan has done.
  [[nodiscard]] const shard_changes& changes() const { return changes_; }

private:
  struct tenant_state {
    tenant_subset subset;
    /// The subset as the slices know it, in order of position.
    std::vector<std::uint32_t> members;
    slice_run slices{1};
    double keyless_units = 0;
  };

  void fade(time_point now);
  void take_sites(round_account& account);
  void settle(tenant_state& tenant, time_point now, round_account& account) const;
  [[nodiscard]] std::vector<site_burden> burdens() const;
  void balance(round_account& account);
  [[nodiscard]] double units_with_keys() const;
  [[nodiscard]] bool has_load_to_show() const;
  void publish(time_point now);

  std::vector<shard_site> followed_;
  site_table table_;
  std::map<std::string, tenant_state> tenants_;
  /// The time that loads were counted in, fading as they do. A load over this is a rate.
  double minutes_ = 0;
  std::optional<time_point> faded_at_;
  time_point balanced_at_;
  time_point published_at_;
  /// The highest that any router has.
  std::uint64_t known_generation_ = 0;
  bool has_other_tenants_ = false;
  shard_plan plan_;
  shard_changes changes_;
};

} // namespace troupe::cluster
