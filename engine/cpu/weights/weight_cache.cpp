#include "engine/cpu/weights/weight_cache.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <optional>
#include <system_error>

#include <spdlog/spdlog.h>

#include "engine/cache/eviction.hpp"
#include "engine/cache/open_file.hpp"
#include "engine/cpu/kernels/buffers.hpp"
#include "engine/cpu/weights/weights_name.hpp"

namespace troupe::engine::cpu {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::days cost_file_life{30};

void require(bool succeeded, const char* action) {
  if (!succeeded) {
    throw std::system_error(errno, std::generic_category(), action);
  }
}

/// Work is dealt out in huge pages: a file written in those is also cached, and mapped, in them.
/// Returns the sum of the digests that `body` returns.
template <class Body>
digest for_each_stretch(const packing_plan& plan, thread_pool& threads, const Body& body) {
  std::vector<digest> parts(divide_up(plan.bytes(), huge_page_bytes));
  threads.for_each(parts.size(), [&](auto task, auto thread) {
    const std::size_t first = task * huge_page_bytes;
    parts[task] = body(index_range{first, std::min(huge_page_bytes, plan.bytes() - first)}, thread);
  });
  digest sum;
  for (const digest& part : parts) {
    sum += part;
  }
  return sum;
}

void write_weights(const packing_plan& plan, const fs::path& path, thread_pool& threads) {
  const open_file file(path, O_WRONLY | O_CREAT | O_TRUNC);
  require(file.is_open(), "open");
  std::vector<aligned_buffer<std::byte>> buffers(threads.size());
  std::atomic<int> failure = 0;
  const auto write_at = [&](index_range bytes, const void* data) {
    const auto offset = static_cast<off_t>(bytes.first);
    const auto length = static_cast<ssize_t>(bytes.count);
    const ssize_t written = pwrite(file.descriptor(), data, bytes.count, offset);
    if (written != length) {
      failure = written < 0 ? errno : ENOSPC;
    }
    // Lets the disk work while the rest is packed.
    sync_file_range(file.descriptor(), offset, length, SYNC_FILE_RANGE_WRITE);
  };
  const digest sum = for_each_stretch(plan, threads, [&](index_range bytes, std::size_t thread) {
    if (failure != 0) {
      return digest{};
    }
    const digest part = plan.fill(bytes, buffers[thread].fit(bytes.count));
    write_at(bytes, buffers[thread].data());
    return part;
  });
  write_at({plan.bytes(), sizeof sum}, &sum);
  errno = failure;
  require(failure == 0 && fdatasync(file.descriptor()) == 0, "write");
}

/// A process that has one of these mapped keeps it until it ends.
void remove_stale(const fs::path& folder, const std::string& stem) {
  const fs::file_time_type oldest = fs::file_time_type::clock::now() - cost_file_life;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    std::error_code gone;
    const std::string name = entry.path().filename().string();
    if (name.starts_with(stem + "-") ||
        (name.ends_with(".costs.json") && entry.last_write_time(gone) < oldest)) {
      fs::remove(entry.path(), gone);
    }
  }
}

std::optional<mapped_weights> map_finished(const fs::path& path, std::size_t bytes) {
  const open_file file(path, O_RDONLY);
  digest contents;
  const bool is_whole =
      file.is_open() &&
      lseek(file.descriptor(), 0, SEEK_END) == static_cast<off_t>(bytes + sizeof contents) &&
      pread(file.descriptor(), &contents, sizeof contents, static_cast<off_t>(bytes)) ==
          sizeof contents;
  if (!is_whole) {
    return std::nullopt;
  }
  futimens(file.descriptor(), nullptr);
  return mapped_weights{mapping::of_file(file.descriptor(), bytes), contents};
}

mapped_weights map_shared(const packing_plan& plan, const weight_key& key, const fs::path& folder,
                          thread_pool& threads) {
  const std::string stem = key.model + "." + key.format;
  const fs::path path = folder / (stem + "-" + key.contents + ".packed");
  if (std::optional<mapped_weights> found = map_finished(path, plan.bytes())) {
    return std::move(*found);
  }
  fs::create_directories(folder);
  const open_file lock(folder / (stem + ".lock"), O_RDWR | O_CREAT);
  require(lock.is_open() && TEMP_FAILURE_RETRY(flock(lock.descriptor(), LOCK_EX)) == 0, "lock");
  if (std::optional<mapped_weights> found = map_finished(path, plan.bytes())) {
    return std::move(*found);
  }
  remove_stale(folder, stem);
  if (free_disk_space(folder, plan.bytes()) < plan.bytes()) {
    throw disk_full("the packed weights do not fit");
  }
  trim_cache(plan.bytes());
  const fs::path partial = fs::path(path).replace_extension(".partial");
  write_with_room(folder, "TROUPE_CACHE_DIR", [&] {
    try {
      write_weights(plan, partial, threads);
    } catch (const std::system_error&) {
      unlink(partial.c_str());
      throw;
    }
  });
  fs::rename(partial, path);
  std::optional<mapped_weights> written = map_finished(path, plan.bytes());
  require(written.has_value(), "open");
  return std::move(*written);
}

} // namespace

fs::path default_weight_folder() {
  return cache_root() / "weights";
}

mapped_weights map_weights(const packing_plan& plan, const weight_key& key, thread_pool& threads) {
  const fs::path folder = default_weight_folder();
  std::error_code obstacle;
  try {
    auto lease = std::make_unique<cache_lease>();
    lease->hold(weights_lease(key.model));
    mapped_weights shared = map_shared(plan, key, folder, threads);
    shared.lease = std::move(lease);
    return shared;
  } catch (const std::system_error& error) {
    obstacle = error.code();
  } catch (const disk_full&) {
    obstacle = std::make_error_code(std::errc::no_space_on_device);
  }
  spdlog::warn(
      "replicas will not share their weights ({}: {}); point TROUPE_CACHE_DIR at a folder with {} "
      "MiB free",
      folder.string(), obstacle.message(), divide_up(plan.bytes(), 1 << 20));
  mapping own = mapping::anonymous(plan.bytes());
  const digest sum =
      for_each_stretch(plan, threads, [&](index_range bytes, std::size_t /*thread*/) {
        return plan.fill(bytes, own.data() + bytes.first);
      });
  return {std::move(own), sum};
}

} // namespace troupe::engine::cpu
