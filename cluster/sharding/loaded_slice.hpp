#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "cluster/types/shards.hpp"

namespace troupe::cluster {

/// A slice with what the sharder knows of its load, in model units that fade with age.
struct loaded_slice {
  struct heavy_key {
    shard_key key{};
    double units = 0;
  };

  shard_key first{};
  /// Each carries an equal part.
  std::vector<std::uint32_t> owners;
  double units = 0;
  /// Of `units`, were requests to arrive independently: the sum of their squares.
  double variance = 0;
  /// Lower bounds on its heaviest keys (Misra and Gries). The rest is taken to be spread evenly.
  std::array<heavy_key, 4> heavy{};

  [[nodiscard]] double units_per_owner() const {
    return units / static_cast<double>(owners.size());
  }
  [[nodiscard]] const heavy_key& heaviest() const;

  void charge(key_load load);
  void fade(double factor);
  /// Keeps the keys below `at`, and returns those from there to its `last`.
  [[nodiscard]] loaded_slice cut(shard_key at, shard_key last);
  /// Takes in the slice that follows it.
  void absorb(const loaded_slice& next);
};

} // namespace troupe::cluster
