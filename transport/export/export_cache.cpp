#include "transport/export/export_cache.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <chrono>
#include <set>
#include <stdexcept>
#include <thread>

#include <fmt/core.h>

#include "config/sha256.hpp"
#include "transport/download/blob_file.hpp"
#include "transport/process/file_descriptor.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;

void end_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) {
    throw std::runtime_error("it was stopped");
  }
}

[[noreturn]] void fail_to(const char* action, const fs::path& path) {
  throw std::system_error(errno, std::generic_category(),
                          fmt::format("cannot {} {}", action, path.string()));
}

std::string content_hash(const fs::path& file, const std::stop_token& stop) {
  // Hugging Face's cache names a large file by this very hash, which saves reading gigabytes.
  constexpr std::size_t sha256_digits = 64;
  const fs::path target = fs::canonical(file);
  std::string name = target.filename();
  if (target.parent_path().filename() == "blobs" && name.size() == sha256_digits) {
    return name;
  }
  return hash_of_file(file, [&](std::uint64_t) { end_if_stopped(stop); });
}

/// Closing the result releases the lock, and so does any death of the process.
file_descriptor lock_entry(const fs::path& entry, const std::stop_token& stop) {
  const fs::path path = entry.string() + ".lock";
  file_descriptor lock(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!lock.is_open()) {
    fail_to("create", path);
  }
  while (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) {
      fail_to("lock", path);
    }
    end_if_stopped(stop);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return lock;
}

void sync_to_disk(const fs::path& path) {
  const file_descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open() || fsync(file.get()) != 0) {
    fail_to("write", path);
  }
}

} // namespace

std::string export_key(const fs::path& folder, std::string_view recipe,
                       const std::stop_token& stop) {
  std::set<std::string> names;
  for (const fs::directory_entry& each : fs::directory_iterator(folder)) {
    const std::string name = each.path().filename();
    if (name == "config.json" || name == "modules.json" || name == "tokenizer_config.json" ||
        (name == "preprocessor_config.json" && recipe.find(name) != std::string_view::npos) ||
        name.find(".safetensors") != std::string::npos) {
      names.insert(name);
    }
  }
  std::string listing(recipe);
  for (const std::string& name : names) {
    listing += fmt::format("\n{} {}", content_hash(folder / name, stop), name);
  }
  return config::sha256_hex(listing);
}

void fill_once(const fs::path& entry, const std::stop_token& stop, const entry_filler& fill) {
  if (fs::exists(entry)) {
    return;
  }
  fs::create_directories(entry.parent_path());
  const file_descriptor lock = lock_entry(entry, stop);
  if (fs::exists(entry)) {
    return;
  }
  const fs::path partial = entry.string() + ".partial";
  const fs::path results = partial / "results";
  const fs::path scratch = partial / "scratch";
  fs::remove_all(partial);
  std::error_code ignored;
  try {
    fs::create_directories(results);
    fs::create_directories(scratch);
    fill(results, scratch);
    for (const fs::directory_entry& each : fs::directory_iterator(results)) {
      sync_to_disk(each.path());
    }
    sync_to_disk(results);
    fs::rename(results, entry);
  } catch (...) {
    fs::remove_all(partial, ignored);
    throw;
  }
  fs::remove_all(partial, ignored);
}

} // namespace troupe::transport
