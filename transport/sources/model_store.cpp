#include "transport/sources/model_store.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <system_error>

#include "config/sha256.hpp"
#include "transport/download/variables.hpp"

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
  explicit draft(const fs::path& goal)
      : path_(fmt::format("{}.{:08x}.tmp", goal.string(), std::random_device()())) {}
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

model_store model_store::from_environment() {
  const fs::path caches = path_variable({"XDG_CACHE_HOME"}, home_folder() / ".cache");
  return model_store(path_variable({"TROUPE_CACHE_DIR"}, caches / "troupe") / "models");
}

fs::path model_store::blob(const std::string& key) const {
  return root_ / "blobs" / key;
}

std::uint64_t model_store::bytes_missing(const std::string& key, std::uint64_t size) const {
  return fs::exists(blob(key)) ? 0 : size - std::min(size, size_if_any(partial_of(blob(key))));
}

void model_store::require_room(double bytes) const {
  if (bytes > 0) {
    require_disk_space(root_, bytes, "TROUPE_CACHE_DIR");
  }
}

bool model_store::obtain(const blob_order& order) const {
  const fs::path whole = blob(order.key);
  if (fs::exists(whole)) {
    return false;
  }
  const file_descriptor lock = lock_download(root_ / "locks" / order.key, [&] {
    const std::uint64_t bytes = size_if_any(partial_of(whole));
    order.on_wait(bytes);
    return bytes;
  });
  if (fs::exists(whole)) {
    return false;
  }
  const blob_file partial(partial_of(whole));
  order.complete(partial);
  partial.sync();
  fs::rename(partial.path(), whole);
  const auto usual = fs::status(whole).permissions() & static_cast<fs::perms>(0444);
  fs::permissions(whole, order.is_executable ? usual | fs::perms::owner_exec : usual);
  return true;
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
  if (!fs::exists(goal)) {
    const draft made(goal);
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
  const draft made(goal);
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

} // namespace troupe::transport
