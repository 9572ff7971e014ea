#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "cluster/sharding/site_table.hpp"
#include "cluster/types/time.hpp"

namespace troupe::cluster {

/// For each domain. A router forgets the idlest past that, and a sharder plans for no more.
inline constexpr std::size_t most_sharded_tenants = 4096;
/// By then its subset is at its smallest, and its caches are cold.
inline constexpr std::chrono::minutes idle_tenant_life{30};

/// The replicas that one tenant may use: as much of its ranking as it needs.
///
///     need = max(2 × its load, what clears its waiting work in 2 s)
///
/// It grows to that at once. Once a minute it shrinks by up to a quarter, if that leaves a margin
/// over the minute's highest need.
class tenant_subset {
public:
  static constexpr std::size_t smallest = 2;

  /// The empty name has all sites.
  tenant_subset(std::string tenant, time_point now);

  void charge(double units, time_point now);
  void note_waiting(double units, time_point now);
  /// Goes on from a size that another has come to.
  void start_at(std::size_t size) { own_size_ = size; }

  /// Brings the members up to date, with no fewer than `at_least`. True if they may have changed.
  bool settle(const site_table& table, std::size_t at_least, time_point now);

  [[nodiscard]] std::span<const std::uint32_t> members() const { return {ranking_.data(), size_}; }
  [[nodiscard]] bool contains(std::uint32_t site) const { return is_member_[site]; }
  [[nodiscard]] time_point last_used() const { return last_used_; }

private:
  [[nodiscard]] double units_per_minute(time_point now) const;
  void rank(const site_table& table, std::size_t count);
  [[nodiscard]] std::size_t size_for(const site_table& table, double need);
  void shrink(const site_table& table, time_point now);
  void resize(const site_table& table, std::size_t size);

  std::string tenant_;
  /// A moving average, as of `charged_at_`.
  double units_per_minute_ = 0;
  time_point charged_at_;
  time_point last_used_;
  /// In units a minute, since `window_start_`.
  double highest_need_ = 0;
  time_point window_start_;

  /// What its need alone calls for, and the speed of that many.
  std::size_t own_size_ = smallest;
  double own_speed_ = 0;
  std::size_t size_ = 0;
  /// As far as it has been needed.
  std::vector<std::uint32_t> ranking_;
  std::vector<bool> is_member_;
  std::uint64_t member_version_ = 0;
  std::uint64_t speed_version_ = 0;
};

} // namespace troupe::cluster
