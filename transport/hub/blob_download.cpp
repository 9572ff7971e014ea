#include "transport/hub/blob_download.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/cache/eviction.hpp"
#include "transport/download/blob_file.hpp"
#include "transport/download/chunk_file.hpp"
#include "transport/download/side_by_side.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;
using phase = download_progress::phase;

std::optional<std::uint64_t> size_of(const fs::path& file) {
  std::error_code failure;
  const auto size = fs::file_size(file, failure);
  return failure ? std::nullopt : std::optional(size);
}

/// Counts every partial file, since newer `huggingface_hub` gives each a name of its own.
std::uint64_t bytes_of_others(const repository_cache& cache, const remote_file& file) {
  const fs::path own = cache.partial_blob(file.hash);
  std::uint64_t most = bytes_downloaded(own, file.size);
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(cache.blobs(), ignored)) {
    if (entry.path().filename().string().starts_with(file.hash) &&
        entry.path() != chunks_beside(own)) {
      most = std::max(most, size_of(entry).value_or(0));
    }
  }
  return most;
}

bool has_blob(const repository_cache& cache, const remote_file& file) {
  return size_of(cache.blob(file.hash)) == file.size;
}

/// One for each blob that the cache lacks, since files of equal content share theirs.
std::vector<remote_file> lacking_blobs(const repository_cache& cache,
                                       std::vector<remote_file> files) {
  std::set<std::string> seen;
  std::erase_if(files, [&](const remote_file& file) {
    return has_blob(cache, file) || !seen.insert(file.hash).second;
  });
  return files;
}

void obtain_blob(const repository_cache& cache, const remote_file& file, const blob_supply& supply,
                 const progress_listener& on_progress) {
  const auto report = [&](phase state, std::uint64_t bytes) {
    on_progress({state, supply.repository, file.name, bytes, file.size});
  };
  const file_descriptor lock = lock_download(cache.blob_lock(file.hash), [&] {
    const std::uint64_t bytes = bytes_of_others(cache, file);
    report(phase::waiting, bytes);
    return bytes;
  });
  const fs::path partial = cache.partial_blob(file.hash);
  const auto complete_and_hash = [&] {
    supply.complete(file, partial, on_progress);
    blob_file(partial).sync();
    // Reading the bytes back also vouches for those of an earlier run.
    std::string hash = hash_of_file(
        partial, [&](std::uint64_t bytes) { report(phase::verifying, bytes); },
        file.hash.size() == 40 ? hash_kind::git_blob : hash_kind::sha256);
    if (hash != file.hash) {
      fs::remove(partial);
    }
    return hash;
  };
  if (!has_blob(cache, file)) {
    // The fault may lie in what an earlier run left, or have been a passing one.
    const std::string hash = complete_and_hash() == file.hash ? file.hash : complete_and_hash();
    if (hash != file.hash) {
      throw engine::model_error(fmt::format(
          "{} arrived damaged twice, with the hash {} for {}; check HF_ENDPOINT and any proxy",
          file.name, hash, file.hash));
    }
    fs::rename(partial, cache.blob(file.hash));
  }
  fs::remove(chunks_beside(partial));
  report(phase::done, file.size);
}

} // namespace

void require_room_for(const repository_cache& cache, const std::vector<remote_file>& files) {
  double needed = 0;
  for (const remote_file& file : lacking_blobs(cache, files)) {
    needed += static_cast<double>(room_to_finish(cache.partial_blob(file.hash), file.size));
  }
  if (needed > 0) {
    require_disk_space(cache.blobs(), needed, "HF_HOME");
  }
}

void obtain_files(const repository_cache& cache, const std::vector<remote_file>& files,
                  const blob_supply& supply, const progress_listener& on_progress) {
  engine::write_with_room(cache.blobs(), "HF_HOME", [&] {
    require_room_for(cache, files);
    const std::vector<remote_file> lacking = lacking_blobs(cache, files);
    const auto obtain = [&](std::size_t index, const progress_listener& listener) {
      obtain_blob(cache, lacking[index], supply, listener);
    };
    run_side_by_side(lacking.size(), supply.width, obtain, on_progress);
    for (const remote_file& file : files) {
      cache.link(file);
    }
  });
}

} // namespace troupe::transport
