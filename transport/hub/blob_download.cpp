#include "transport/hub/blob_download.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <openssl/evp.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <span>
#include <thread>
#include <vector>

#include "transport/process/file_descriptor.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using phase = download_progress::phase;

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

std::optional<std::uint64_t> size_of(const fs::path& file) {
  std::error_code failure;
  const auto size = fs::file_size(file, failure);
  return failure ? std::nullopt : std::optional(size);
}

/// Counts every partial file, since newer `huggingface_hub` gives each a name of its own.
std::uint64_t bytes_of_others(const repository_cache& cache, const remote_file& file) {
  std::uint64_t most = 0;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(cache.blob(file.hash).parent_path(), ignored)) {
    if (entry.path().filename().string().starts_with(file.hash)) {
      most = std::max(most, size_of(entry).value_or(0));
    }
  }
  return most;
}

/// Closing the result releases the lock, and so does any death of the process.
file_descriptor lock_blob(const hub_client& hub, const repository_cache& cache,
                          const remote_file& file) {
  const fs::path path = cache.blob_lock(file.hash);
  file_descriptor lock = open_or_create(path);
  std::uint64_t bytes_seen = 0;
  auto last_change = std::chrono::steady_clock::now();
  // Where the file system has no locks we go on without: the hash still guards the blob.
  while (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    const auto now = std::chrono::steady_clock::now();
    if (const auto bytes = bytes_of_others(cache, file); bytes != bytes_seen) {
      bytes_seen = bytes;
      last_change = now;
    }
    if (now - last_change > longest_stall) {
      throw engine::model_error(
          fmt::format("another process holds {} but has downloaded nothing for {} minutes; end it "
                      "and start again",
                      path.string(), longest_stall.count()));
    }
    hub.report(phase::waiting, file, bytes_seen);
    std::this_thread::sleep_for(100ms);
  }
  return lock;
}

void write_at(const file_descriptor& output, const fs::path& path, std::uint64_t offset,
              std::string_view bytes) {
  while (!bytes.empty()) {
    const auto written =
        pwrite(output.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0) {
      fail_on(path);
    }
    bytes.remove_prefix(written);
    offset += written;
  }
}

/// Reads the bytes back, so that it also vouches for those of an earlier run.
std::string hash_on_disk(const hub_client& hub, const file_descriptor& input, const fs::path& path,
                         const remote_file& file) {
  const bool is_git_blob = file.hash.size() == 40;
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  EVP_DigestInit(context.get(), is_git_blob ? EVP_sha1() : EVP_sha256());
  if (is_git_blob) {
    const std::string header = fmt::format("blob {}", file.size) + '\0';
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
    hub.report(phase::verifying, file, offset);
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

/// Returns the hash of the partial blob, once it is whole.
std::string complete_partial(hub_client& hub, const fs::path& partial, const remote_file& file) {
  const file_descriptor output = open_or_create(partial);
  hub.download(file, std::min(fs::file_size(partial), file.size),
               [&](std::uint64_t offset, std::string_view bytes) {
                 write_at(output, partial, offset, bytes);
               });
  // Without this a power cut could leave a blob of the right name and the wrong bytes.
  if (fdatasync(output.get()) != 0) {
    fail_on(partial);
  }
  return hash_on_disk(hub, output, partial, file);
}

} // namespace

std::uint64_t bytes_missing(const repository_cache& cache, const remote_file& file) {
  if (size_of(cache.blob(file.hash)) == file.size) {
    return 0;
  }
  return file.size - std::min(size_of(cache.partial_blob(file.hash)).value_or(0), file.size);
}

void download_blob(hub_client& hub, const repository_cache& cache, const remote_file& file) {
  const file_descriptor lock = lock_blob(hub, cache, file);
  if (size_of(cache.blob(file.hash)) == file.size) {
    hub.report(phase::done, file, file.size);
    return;
  }
  const fs::path partial = cache.partial_blob(file.hash);
  std::string hash = complete_partial(hub, partial, file);
  if (hash != file.hash) {
    // The fault may lie in what an earlier run left, or have been a passing one.
    fs::remove(partial);
    hash = complete_partial(hub, partial, file);
  }
  if (hash != file.hash) {
    fs::remove(partial);
    throw engine::model_error(fmt::format(
        "{} arrived damaged twice, with the hash {} for {}; check HF_ENDPOINT and any proxy",
        file.name, hash, file.hash));
  }
  fs::rename(partial, cache.blob(file.hash));
  hub.report(phase::done, file, file.size);
}

} // namespace troupe::transport
