#include "transport/download/blob_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <openssl/evp.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <memory>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "engine/cache/eviction.hpp"
#include "engine/types/model_source.hpp"
#include "transport/download/progress.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// How long a lock's holder may go without writing a byte. It may be hashing a very large file.
constexpr auto longest_stall = 10min;

[[noreturn]] void fail_on(const fs::path& file) {
  throw fs::filesystem_error("download", file, std::error_code(errno, std::generic_category()));
}

file_descriptor open_or_create(const fs::path& file) {
  fs::create_directories(file.parent_path());
  file_descriptor opened(::open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666));
  if (!opened.is_open()) {
    fail_on(file);
  }
  return opened;
}

} // namespace

blob_file::blob_file(fs::path path) : path_(std::move(path)), file_(open_or_create(path_)) {}

void blob_file::write(std::uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const auto written =
        pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0) {
      fail_on(path_);
    }
    bytes.remove_prefix(written);
    offset += written;
  }
}

void blob_file::sync() const {
  if (fdatasync(file_.get()) != 0) {
    fail_on(path_);
  }
}

std::string hash_of_file(const fs::path& path, const std::function<void(std::uint64_t)>& on_read,
                         hash_kind kind) {
  const file_descriptor input(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!input.is_open()) {
    fail_on(path);
  }
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  EVP_DigestInit(context.get(), kind == hash_kind::git_blob ? EVP_sha1() : EVP_sha256());
  if (kind == hash_kind::git_blob) {
    const std::string header = fmt::format("blob {}", fs::file_size(path)) + '\0';
    EVP_DigestUpdate(context.get(), header.data(), header.size());
  }
  std::vector<char> buffer(std::size_t{1} << 20U);
  off_t offset = 0;
  while (const auto count = pread(input.get(), buffer.data(), buffer.size(), offset)) {
    if (count < 0) {
      fail_on(path);
    }
    EVP_DigestUpdate(context.get(), buffer.data(), count);
    offset += count;
    on_read(offset);
  }
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned int size = 0;
  EVP_DigestFinal(context.get(), digest.data(), &size);
  std::string hex;
  for (const unsigned char byte : std::span(digest).first(size)) {
    hex += fmt::format("{:02x}", byte);
  }
  return hex;
}

file_descriptor lock_download(const fs::path& path, const std::function<std::uint64_t()>& on_wait) {
  file_descriptor lock = open_or_create(path);
  std::uint64_t bytes_seen = 0;
  auto last_change = std::chrono::steady_clock::now();
  // Where the file system has no locks we go on without: the hash still guards the blob.
  while (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    const auto now = std::chrono::steady_clock::now();
    if (const auto bytes = on_wait(); bytes != bytes_seen) {
      bytes_seen = bytes;
      last_change = now;
    }
    if (now - last_change > longest_stall) {
      throw engine::model_error(
          fmt::format("another process holds {} but has downloaded nothing for {} minutes; end it "
                      "and start again",
                      path.string(), longest_stall.count()));
    }
    std::this_thread::sleep_for(100ms);
  }
  return lock;
}

void require_disk_space(const fs::path& folder, double bytes, std::string_view variable) {
  fs::create_directories(folder);
  // A server may announce sizes whose sum no integer holds.
  const auto needed = static_cast<std::uint64_t>(std::min(bytes, 0x1p63));
  if (const std::uint64_t room = engine::free_disk_space(folder, needed); room < needed) {
    throw engine::disk_full(
        fmt::format("the download needs {}, but {} has {} free, counting all that could be "
                    "evicted; make room, or set {} to a larger disk",
                    format_download_size(bytes), folder.string(),
                    format_download_size(static_cast<double>(room)), variable));
  }
}

} // namespace troupe::transport
