#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "cluster/types/shards.hpp"

namespace troupe::cluster {

/// A router's loads by tenant and key, in bounded room.
///
/// Neighbouring keys share a cell, which has the sum of their loads under one of them, drawn by
/// weight. So the load of any key is right on average, and a hot key all but surely names its cell.
class load_tally {
public:
  /// With this many in use, further keys go to one of a few coarse cells of their tenant.
  static constexpr std::size_t most_fine_cells = 8192;
  static constexpr std::size_t coarse_cells = 16;

  void charge(const std::string& tenant, std::optional<shard_key> key, double units);
  void note_waiting(const std::string& tenant, double units);
  /// In order of name and key. It starts afresh.
  [[nodiscard]] std::vector<tenant_load> take();

private:
  struct account {
    double keyless_units = 0;
    double waiting_units = 0;
    std::unordered_map<std::uint32_t, key_load> cells;
  };

  /// Null if there are too many.
  account* account_of(const std::string& tenant);
  key_load& cell_of(account& tenant, shard_key key);

  std::unordered_map<std::string, account> accounts_;
  std::size_t fine_cells_ = 0;
  std::uint64_t draws_ = 0;
};

} // namespace troupe::cluster
