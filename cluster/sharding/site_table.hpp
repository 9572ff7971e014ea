#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "cluster/types/shards.hpp"

namespace troupe::cluster {

/// The keys from `first` up to the next arc's, under consistent hashing.
struct ring_arc {
  shard_key first{};
  std::uint32_t site = 0;
};

/// In order, from key 0.
using key_ring = std::vector<ring_arc>;

/// For each position in one list of sites, the position in another, if it is there.
using site_positions = std::vector<std::optional<std::uint32_t>>;

/// A domain's sites, and what follows from their names and racks alone. So all who know of the same
/// sites agree on it, in whatever order they have them.
class site_table {
public:
  /// Whether they differ in nothing but speed.
  [[nodiscard]] bool has_same_members(std::span<const shard_site> sites) const;
  void assign(std::vector<shard_site> sites);

  [[nodiscard]] const std::vector<shard_site>& sites() const { return sites_; }
  [[nodiscard]] std::size_t size() const { return sites_.size(); }
  /// In model units a minute, and above 0.
  [[nodiscard]] double speed(std::uint32_t site) const { return sites_[site].units_per_minute; }
  /// Rises when positions change their meaning.
  [[nodiscard]] std::uint64_t member_version() const { return member_version_; }
  /// Rises with that, and when a speed changes.
  [[nodiscard]] std::uint64_t speed_version() const { return speed_version_; }

  [[nodiscard]] site_positions positions_of(std::span<const shard_site> others) const;

  /// The first `count` of the tenant's ranking. Each site draws a score from its name and the
  /// tenant's; the best of each rack come first, by score, then the second best of each, and so on.
  /// A site that comes or goes changes at most one member of any prefix.
  [[nodiscard]] std::vector<std::uint32_t> ranking(std::string_view tenant,
                                                   std::size_t count) const;
  /// Empty without a subset.
  [[nodiscard]] key_ring ring(std::span<const std::uint32_t> subset) const;

private:
  void index_members();
  [[nodiscard]] std::size_t turns_for(std::size_t count) const;
  [[nodiscard]] key_ring sorted_points(std::span<const std::uint32_t> subset) const;

  std::vector<shard_site> sites_;
  std::vector<std::uint64_t> name_hashes_;
  std::vector<std::vector<std::uint32_t>> racks_;
  /// Of all sites.
  key_ring points_;
  std::uint64_t member_version_ = 0;
  std::uint64_t speed_version_ = 0;
};

} // namespace troupe::cluster
