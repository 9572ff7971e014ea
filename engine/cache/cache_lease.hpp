#pragma once

#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "engine/cache/cache_settings.hpp"
#include "engine/cache/open_file.hpp"

// An entry of the cache is leased by a shared lock on one byte of the empty file `leases`, which
// the hash of its name picks. So a lease ends with its process however that dies, takes no room on
// a full disk, costs one descriptor for any number of entries, and can precede its entry.

namespace troupe::engine {

/// Keeps entries of the cache from being evicted, by any process, for as long as it lives. Any
/// thread may call it.
class cache_lease {
public:
  explicit cache_lease(std::filesystem::path root = cache_root()) : root_(std::move(root)) {}
  cache_lease(const cache_lease&) = delete;
  cache_lease& operator=(const cache_lease&) = delete;
  /// Its entries count as used until now.
  ~cache_lease();

  /// `entry` is a name such as `exports/HASH`. Hold it first, and then look whether it exists.
  /// Where the cache has no locks, nothing is evicted either. Throws `model_error` if an evicting
  /// process hangs.
  void hold(const std::string& entry);
  void hold_all(const std::set<std::string>& entries);

  [[nodiscard]] std::set<std::string> entries() const;
  [[nodiscard]] const std::filesystem::path& root() const { return root_; }

private:
  void take_lock(const std::string& entry) const;
  void note_use(const std::string& entry) const;

  std::filesystem::path root_;
  mutable std::mutex mutex_;
  std::set<std::string> entries_;
  std::optional<open_file> file_;
};

/// The right to evict. Processes take turns, so that two do not both make the same room.
class eviction_turn {
public:
  explicit eviction_turn(const std::filesystem::path& root);

  /// True also if that cannot be told.
  [[nodiscard]] bool is_leased(const std::string& entry) const;
  /// Calls `action` unless the entry is leased, and lets nobody lease it meanwhile.
  void unless_leased(const std::string& entry, const std::function<void()>& action) const;

private:
  open_file file_;
};

} // namespace troupe::engine
