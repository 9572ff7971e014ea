#include "engine/cache/cache_lease.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <thread>

#include <fmt/core.h>

#include "engine/types/model_source.hpp"

namespace troupe::engine {
namespace {

namespace fs = std::filesystem;

constexpr auto lease_file = "leases";
constexpr off_t byte_of_the_turn = 0;
constexpr std::chrono::seconds longest_wait{30};

/// FNV-1a. Releases that share a cache must agree on it. A collision only spares an entry.
off_t byte_of(const std::string& entry) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : entry) {
    hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  }
  return static_cast<off_t>(hash >> 2U) + 1;
}

bool set_lock(const open_file& file, off_t byte, short type) {
  struct flock range {
    .l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1
  };
  return fcntl(file.descriptor(), F_OFD_SETLK, &range) == 0;
}

/// False if another has kept it for too long.
bool wait_for_lock(const open_file& file, off_t byte, short type) {
  const auto deadline = std::chrono::steady_clock::now() + longest_wait;
  while (!set_lock(file, byte, type) && (errno == EAGAIN || errno == EACCES)) {
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

/// Not once the cache has been deleted.
bool is_in_place(const open_file& file) {
  struct stat facts {};
  return fstat(file.descriptor(), &facts) == 0 && facts.st_nlink > 0;
}

} // namespace

cache_lease::~cache_lease() {
  for (const std::string& entry : entries_) {
    note_use(entry);
  }
}

void cache_lease::hold(const std::string& entry) {
  const std::scoped_lock lock(mutex_);
  if (!file_ || !is_in_place(*file_)) {
    std::error_code ignored;
    fs::create_directories(root_, ignored);
    file_.emplace(root_ / lease_file, O_RDONLY | O_CREAT, 0666);
    for (const std::string& earlier : entries_) {
      take_lock(earlier);
    }
  }
  if (!entries_.contains(entry)) {
    take_lock(entry);
    entries_.insert(entry);
    note_use(entry);
  }
}

void cache_lease::hold_all(const std::set<std::string>& entries) {
  for (const std::string& entry : entries) {
    hold(entry);
  }
}

std::set<std::string> cache_lease::entries() const {
  const std::scoped_lock lock(mutex_);
  return entries_;
}

void cache_lease::take_lock(const std::string& entry) const {
  if (!wait_for_lock(*file_, byte_of(entry), F_RDLCK)) {
    throw model_error(
        fmt::format("another process has been evicting {} for {} s; end it and start again",
                    (root_ / entry).string(), longest_wait.count()));
  }
}

// A file's times tell whether it has changed since it was hashed or packed, so they are left alone.
void cache_lease::note_use(const std::string& entry) const {
  std::error_code ignored;
  if (const fs::path path = root_ / entry; fs::is_directory(path, ignored)) {
    utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  }
}

eviction_turn::eviction_turn(const fs::path& root)
    : file_(root / lease_file, O_RDWR | O_CREAT, 0666) {
  // Going on out of turn may evict more than need be, but nothing that is leased.
  wait_for_lock(file_, byte_of_the_turn, F_WRLCK);
}

bool eviction_turn::is_leased(const std::string& entry) const {
  bool is_free = false;
  unless_leased(entry, [&] { is_free = true; });
  return !is_free;
}

void eviction_turn::unless_leased(const std::string& entry,
                                  const std::function<void()>& action) const {
  if (set_lock(file_, byte_of(entry), F_WRLCK)) {
    action();
    set_lock(file_, byte_of(entry), F_UNLCK);
  }
}

} // namespace troupe::engine
