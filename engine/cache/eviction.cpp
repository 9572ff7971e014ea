#include "engine/cache/eviction.hpp"

#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <optional>
#include <system_error>

#include <spdlog/spdlog.h>

#include "config/config_error.hpp"
#include "engine/cache/cache_lease.hpp"
#include "engine/cache/cache_survey.hpp"

namespace troupe::engine {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t boundless = std::numeric_limits<std::uint64_t>::max();

double in_mebibytes(std::uint64_t bytes) {
  return static_cast<double>(bytes) / (1U << 20U);
}

/// A full disk may have had no room for the folder itself.
fs::path nearest_existing(fs::path folder) {
  for (std::error_code ignored; folder.has_relative_path() && !fs::exists(folder, ignored);) {
    folder = folder.parent_path();
  }
  return folder;
}

/// Absent where the file system reports no size at all, as some on a network do.
std::optional<std::uint64_t> free_bytes_at(const fs::path& folder) {
  std::error_code failure;
  const fs::space_info disk = fs::space(nearest_existing(folder), failure);
  return failure || disk.capacity == 0 ? std::nullopt : std::optional(disk.available);
}

dev_t device_of(const fs::path& folder) {
  struct stat facts {};
  return stat(nearest_existing(folder).c_str(), &facts) == 0 ? facts.st_dev : 0;
}

/// By its words, since that is all that a failed installer or exporter gives.
bool tells_of_full_disk(std::string_view message) {
  return std::ranges::any_of(std::initializer_list<int>{ENOSPC, EDQUOT}, [&](int code) {
    return message.find(std::generic_category().message(code)) != std::string_view::npos;
  });
}

/// One turn at evicting. It begins by clearing leftovers.
class evictor {
public:
  explicit evictor(const fs::path& root) : turn_(root), survey_(clear_leftovers(root)) {}

  [[nodiscard]] std::uint64_t cache_bytes() const { return survey_.bytes(); }
  /// Leftovers count too.
  [[nodiscard]] bool has_removed_any() const { return has_removed_any_; }

  [[nodiscard]] std::uint64_t evictable_bytes(dev_t device) const {
    cache_survey trial = survey_;
    for (const cache_survey::item& each : survey_.items()) {
      if (is_candidate(each, device) && !turn_.is_leased(each.entry.lease)) {
        trial.strike(each);
      }
    }
    return survey_.bytes() - trial.bytes();
  }

  /// Call it once. Without `device`, from any disk.
  void evict_until(const std::function<bool()>& is_enough, std::optional<dev_t> device,
                   std::string_view reason) {
    for (const cache_survey::item& each : survey_.items()) {
      if (is_enough()) {
        return;
      }
      if (is_candidate(each, device) && !survey_.is_linked_by_a_folder(each) &&
          try_remove(each.entry)) {
        const double freed = in_mebibytes(survey_.strike(each));
        spdlog::log(freed < 1 ? spdlog::level::debug : spdlog::level::info,
                    "evicted {} ({:.1f} MiB), since {}", each.entry.path.string(), freed, reason);
      }
    }
  }

private:
  static bool is_candidate(const cache_survey::item& each, std::optional<dev_t> device) {
    return !each.entry.is_leftover && each.device == device.value_or(each.device);
  }

  /// Returns the entries that remain.
  std::vector<cache_entry> clear_leftovers(const fs::path& root) {
    std::vector<cache_entry> entries = list_cache(root);
    std::erase_if(entries,
                  [&](const cache_entry& entry) { return entry.is_leftover && try_remove(entry); });
    return entries;
  }

  bool try_remove(const cache_entry& entry) {
    std::optional<fs::path> rest;
    if (entry.lease.empty()) {
      rest = take_out(entry);
    } else {
      turn_.unless_leased(entry.lease, [&] { rest = take_out(entry); });
    }
    if (rest) {
      std::error_code failure;
      fs::remove_all(*rest, failure);
      has_removed_any_ = has_removed_any_ || !failure;
    }
    return rest.has_value();
  }

  /// One rename, since those who want to lease it are waiting. Returns where it is now.
  static std::optional<fs::path> take_out(const cache_entry& entry) {
    std::error_code failure;
    std::optional<open_file> lock;
    if (!entry.writer_lock.empty()) {
      lock.emplace(entry.writer_lock, O_RDWR | O_CREAT, 0666);
      if (lock->is_open() ? flock(lock->descriptor(), LOCK_EX | LOCK_NB) != 0
                          : fs::exists(entry.writer_lock, failure)) {
        return std::nullopt;
      }
    }
    if (entry.is_environment && entry.is_leftover &&
        fs::exists(entry.path / finished_mark, failure)) {
      return std::nullopt;
    }
    // A writer leases before it locks, so nobody is waiting for this lock.
    if (lock && !entry.lease.empty()) {
      fs::remove(entry.writer_lock, failure);
    }
    if (entry.path.native().ends_with(evicted_ending)) {
      return entry.path;
    }
    const fs::path rest = entry.path.native() + evicted_ending;
    fs::rename(entry.path, rest, failure);
    // A full disk may have no room for the longer name, and a file goes at once anyway.
    const bool is_out = !failure || unlink(entry.path.c_str()) == 0;
    return is_out ? std::optional(rest) : std::nullopt;
  }

  eviction_turn turn_;
  bool has_removed_any_ = false;
  cache_survey survey_;
};

std::optional<std::uint64_t> checked_limit() {
  try {
    return given_cache_limit();
  } catch (const config::config_error& error) {
    throw model_error(error.what());
  }
}

/// False if there was nothing to remove.
bool evict_from_disk(const fs::path& folder, std::uint64_t bytes) {
  evictor cache(cache_root());
  const std::uint64_t before = cache.cache_bytes();
  if (!cache.has_removed_any()) {
    cache.evict_until([&] { return before - cache.cache_bytes() >= bytes; }, device_of(folder),
                      "the disk is full");
  }
  return cache.has_removed_any();
}

} // namespace

void trim_cache(std::uint64_t incoming) {
  const std::optional<std::uint64_t> given = checked_limit();
  const fs::path root = cache_root();
  evictor cache(root);
  const std::optional<std::uint64_t> spare = free_bytes_at(root);
  const std::uint64_t limit =
      given.value_or(spare ? (cache.cache_bytes() + *spare) / 2 : boundless);
  const auto fits = [&] { return incoming <= limit && cache.cache_bytes() <= limit - incoming; };
  cache.evict_until(fits, std::nullopt,
                    fmt::format("the cache's limit is {:.0f} MiB", in_mebibytes(limit)));
  if (given && incoming > 0 && !fits()) {
    spdlog::warn("{} grows to {:.0f} MiB, all in use, although TROUPE_CACHE_LIMIT is {:.0f} MiB",
                 root.string(), in_mebibytes(cache.cache_bytes() + incoming), in_mebibytes(limit));
  }
}

std::uint64_t free_disk_space(const fs::path& folder, std::uint64_t bytes) {
  const auto spare = [&] { return free_bytes_at(folder).value_or(boundless); };
  if (const std::uint64_t now = spare(); now >= bytes) {
    return now;
  }
  evictor cache(cache_root());
  const dev_t device = device_of(folder);
  const std::uint64_t at_first = spare();
  const std::uint64_t before = cache.cache_bytes();
  if (const std::uint64_t most = at_first + cache.evictable_bytes(device); most < bytes) {
    return most;
  }
  // Some file systems show freed space only seconds later.
  const auto reckoned = [&] { return at_first + (before - cache.cache_bytes()); };
  cache.evict_until([&] { return reckoned() >= bytes; }, device,
                    fmt::format("the disk must take {:.1f} MiB more", in_mebibytes(bytes)));
  return std::max(reckoned(), spare());
}

void write_with_room(const fs::path& folder, std::string_view variable,
                     const std::function<void()>& write) {
  constexpr std::uint64_t least_step = 16U << 20U;
  for (std::uint64_t step = 0;;) {
    try {
      write();
      return;
    } catch (const disk_full&) {
      throw;
    } catch (const std::runtime_error& error) {
      if (!tells_of_full_disk(error.what())) {
        throw;
      }
      // A writer that has cleared up after itself needs more than what is free now.
      step = std::max({least_step, 2 * step, free_bytes_at(folder).value_or(0)});
      if (!evict_from_disk(folder, step)) {
        throw disk_full(
            fmt::format("the disk of {} is full, and nothing more can be evicted; make room, or "
                        "set {} to a larger disk ({})",
                        folder.string(), variable, error.what()));
      }
    }
  }
}

} // namespace troupe::engine
