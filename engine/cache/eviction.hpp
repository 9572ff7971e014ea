#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

#include "engine/types/model_source.hpp"

// Keeps the cache at `cache_root()` within its limit and its disk. Each call that evicts first
// clears what killed writers have left, and then takes the least recently used of what nobody
// leases. What cannot be removed is passed over.

namespace troupe::engine {

/// Eviction has been tried, and has not made the room.
class disk_full : public model_error {
public:
  using model_error::model_error;
};

/// Evicts until the cache can grow by `incoming` bytes within its limit, or all the rest is leased.
/// Unless TROUPE_CACHE_LIMIT gives one, the limit is half of the sum of the cache and the free
/// space, so that it takes no more of its disk than it leaves. Throws `model_error` for a bad
/// limit.
void trim_cache(std::uint64_t incoming = 0);

/// Evicts from the disk of `folder`, which need not be in the cache, until `bytes` are free there.
/// Returns what is free then. If all that it may evict would not do, it evicts nothing, and returns
/// what would have been free.
[[nodiscard]] std::uint64_t free_disk_space(const std::filesystem::path& folder,
                                            std::uint64_t bytes);

/// Calls `write`, and while that fails for a full disk, evicts more and calls it again. Throws
/// `disk_full` once nothing is left to evict. `variable` moves the folder.
void write_with_room(const std::filesystem::path& folder, std::string_view variable,
                     const std::function<void()>& write);

} // namespace troupe::engine
