#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "cluster/models/cache_needs.hpp"
#include "engine/cache/cache_lease.hpp"

namespace troupe::actors {

/// Keeps the cached files of a node's editions from eviction. It outlives any one library, and
/// through a file the node itself: the first download after a restart must not evict what the
/// other endpoints are about to find. Any thread may call it.
class model_leases {
public:
  /// Takes up the leases that `record` names, and keeps it up to date.
  explicit model_leases(std::optional<std::filesystem::path> record);

  /// Keeps what an order has found or built.
  void add(const cluster::model_edition& edition, const std::set<std::string>& entries);
  /// Keeps what a failed order has fetched, until the next one ends. Otherwise a model beyond the
  /// cache's limit would start over after each failure.
  void keep_attempt(const cluster::model_edition& edition, const std::set<std::string>& entries);

  /// Returns at once. Only the latest call counts.
  void want(cluster::cache_needs needs);
  /// Lets go of what is not wanted. True if the node is idle.
  bool release_the_rest();

private:
  enum class origin : std::uint8_t { found, attempt, earlier_run };

  struct holder {
    cluster::model_edition edition;
    origin from = origin::found;

    auto operator<=>(const holder&) const = default;
  };

  void write_record();

  std::optional<std::filesystem::path> record_;
  /// Held during I/O, so `want` has another.
  std::mutex mutex_;
  std::map<holder, engine::cache_lease> leases_;
  /// What the record holds.
  std::string written_;
  std::mutex needs_mutex_;
  std::optional<cluster::cache_needs> needs_;
};

} // namespace troupe::actors
