#include "transport/sources/model_store.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <system_error>

#include "config/sha256.hpp"
#include "engine/cache/eviction.hpp"
#include "transport/download/chunk_file.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;

fs::path partial_of(const fs::path& blob) {
  return blob.string() + ".incomplete";
}

std::uint64_t size_if_any(const fs::path& file) {
  std::error_code failure;
  const auto size = fs::file_size(file, failure);
  return failure ? 0 : size;
}

/// A file or folder in the making, which is removed unless it is renamed.
class draft {
public:
  draft(const fs::path& goal, std::string_view ending)
      : path_(fmt::format("{}.{:08x}{}", goal.string(), std::random_device()(), ending)) {}
  draft(const draft&) = delete;
  draft& operator=(const draft&) = delete;
  ~draft() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] const fs::path& path() const { return path_; }

private:
  fs::path path_;
};

} // namespace

model_store model_store::in_cache(std::shared_ptr<engine::cache_lease> lease) {
  if (!lease) {
    lease = std::make_shared<engine::cache_lease>();
  }
  model_store store(lease->root() / "models");
  store.lease_ = std::move(lease);
  return store;
}

void model_store::keep(const fs::path& path) const {
  if (const auto name = folder_around(path)) {
    hold("folders/" + *name);
  }
}

fs::path model_store::blob(const std::string& key) const {
  hold("blobs/" + key);
  return root_ / "blobs" / key;
}

std::uint64_t model_store::bytes_missing(const std::string& key, std::uint64_t size) const {
  return fs::exists(blob(key)) ? 0 : room_to_finish(partial_of(blob(key)), size);
}

void model_store::require_room(double bytes) const {
  // Measuring the cache for each small file of an archive would take longer than unpacking it.
  constexpr double least_worth_trimming = 1U << 20U;
  if (bytes > 0) {
    require_disk_space(root_, bytes, "TROUPE_CACHE_DIR");
  }
  if (lease_ && bytes >= least_worth_trimming) {
    engine::trim_cache(static_cast<std::uint64_t>(std::min(bytes, 0x1p63)));
  }
}

void model_store::write_with_room(const std::function<void()>& write) const {
  engine::write_with_room(root_, "TROUPE_CACHE_DIR", write);
}

bool model_store::obtain(const blob_order& order) const {
  const fs::path whole = blob(order.key);
  if (fs::exists(whole)) {
    return false;
  }
  const fs::path partial = partial_of(whole);
  const file_descriptor lock = lock_download(root_ / "locks" / order.key, [&] {
    const std::uint64_t bytes =
        order.size ? bytes_downloaded(partial, *order.size) : size_if_any(partial);
    order.on_wait(bytes);
    return bytes;
  });
  if (fs::exists(whole)) {
    return false;
  }
  try {
    order.complete(partial);
  } catch (...) {
    if (std::error_code ignored; !order.is_resumable) {
      fs::remove(partial, ignored);
    }
    throw;
  }
  blob_file(partial).sync();
  fs::rename(partial, whole);
  fs::remove(chunks_beside(partial));
  const auto usual = fs::status(whole).permissions() & static_cast<fs::perms>(0444);
  fs::permissions(whole, order.is_executable ? usual | fs::perms::owner_exec : usual);
  return true;
}

void model_store::adopt(const std::string& key, const fs::path& file) const {
  if (std::error_code ignored; folder_around(file)) {
    fs::create_directories(blob(key).parent_path(), ignored);
    fs::create_hard_link(file, blob(key), ignored);
  }
}

fs::path model_store::assemble(const std::map<std::string, std::string>& keys) const {
  std::string identity;
  for (const auto& [name, key] : keys) {
    identity += fmt::format("{} {}\n", key, name);
  }
  return folder(identity, [&](const fs::path& place) {
    for (const auto& [name, key] : keys) {
      fs::create_directories((place / name).parent_path());
      if (name.ends_with('/')) {
        continue;
      }
      std::error_code has_no_links;
      fs::create_hard_link(blob(key), place / name, has_no_links);
      if (has_no_links) {
        fs::copy_file(blob(key), place / name);
      }
    }
  });
}

fs::path model_store::folder(const std::string& identity,
                             const std::function<void(const fs::path&)>& fill) const {
  fs::path goal = root_ / "folders" / config::sha256_hex(identity);
  hold("folders/" + goal.filename().string());
  if (!fs::exists(goal)) {
    // A draft that nobody leases is a killed writer's.
    const model_store writer = lease_ ? in_cache() : *this;
    const draft made(goal, ".draft");
    writer.hold("folders/" + made.path().filename().string());
    fs::create_directories(made.path());
    fill(made.path());
    std::error_code failure;
    fs::rename(made.path(), goal, failure);
    // Another process may have been quicker.
    if (failure && !fs::exists(goal)) {
      throw fs::filesystem_error("rename", goal, failure);
    }
  }
  return goal;
}

void model_store::note(const std::string& subject, const std::string& line) const {
  const fs::path goal = root_ / "notes" / config::sha256_hex(subject);
  const draft made(goal, ".tmp");
  std::error_code ignored;
  fs::create_directories(goal.parent_path(), ignored);
  if (std::ofstream(made.path()) << line << '\n' << std::flush) {
    fs::rename(made.path(), goal, ignored);
  }
}

std::optional<std::string> model_store::recall(const std::string& subject) const {
  std::ifstream input(root_ / "notes" / config::sha256_hex(subject));
  std::string line;
  // Without its line break it was cut short.
  return std::getline(input, line) && !input.eof() ? std::optional(line) : std::nullopt;
}

std::optional<std::string> model_store::folder_around(const fs::path& path) const {
  std::error_code ignored;
  const fs::path folders = fs::weakly_canonical(root_ / "folders", ignored);
  const fs::path inner = fs::weakly_canonical(path, ignored).lexically_relative(folders);
  if (inner.empty() || inner.native().starts_with('.')) {
    return std::nullopt;
  }
  return inner.begin()->string();
}

void model_store::hold(const std::string& name) const {
  if (lease_) {
    lease_->hold("models/" + name);
  }
}

} // namespace troupe::transport
