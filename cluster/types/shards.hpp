#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cluster/types/dispatch.hpp"

namespace troupe::cluster {

/// The hash of a session, or of the start of a prompt. Each tenant has all keys to itself.
enum class shard_key : std::uint64_t {};

/// The replicas of one endpoint in one region, which one sharder divides keys among.
struct shard_domain {
  std::string endpoint;
  std::string region;

  auto operator<=>(const shard_domain&) const = default;
};

/// A ready replica that runs requests.
struct shard_site {
  replica_location location;
  std::string rack;
  double units_per_minute = 0;

  bool operator==(const shard_site&) const = default;
};

/// The keys from `first` up to the next slice's.
struct key_slice {
  shard_key first{};
  /// Positions in the plan's `sites`.
  std::vector<std::uint32_t> owners;
  double units_per_minute = 0;

  bool operator==(const key_slice&) const = default;
};

struct tenant_shards {
  std::string tenant;
  /// Positions in the plan's `sites`. Each owner is among them.
  std::vector<std::uint32_t> subset;
  /// In order, from key 0.
  std::vector<key_slice> slices;
  /// With the requests that have no key.
  double units_per_minute = 0;

  bool operator==(const tenant_shards&) const = default;
};

/// Routers go by their own copy, and without one by hashing alone.
struct shard_plan {
  shard_domain domain;
  std::uint64_t generation = 0;
  std::vector<shard_site> sites;
  std::vector<tenant_shards> tenants;

  bool operator==(const shard_plan&) const = default;
};

struct key_load {
  shard_key key{};
  double units = 0;
  /// Says how much of `units` may be chance.
  std::uint32_t requests = 1;

  bool operator==(const key_load&) const = default;
};

struct tenant_load {
  std::string tenant;
  /// Of requests that had no key.
  double keyless_units = 0;
  /// A sample, if there were many: the load of any range of keys is right on average.
  std::vector<key_load> keys;
  /// The most that has waited at the router at once.
  double waiting_units = 0;

  bool operator==(const tenant_load&) const = default;
};

/// What one router has been asked for since its last report.
struct shard_load {
  shard_domain domain;
  /// Of its copy of the plan; 0 if it has none.
  std::uint64_t generation = 0;
  double seconds = 0;
  std::vector<tenant_load> tenants;

  bool operator==(const shard_load&) const = default;
};

} // namespace troupe::cluster
