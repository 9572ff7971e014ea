#include "transport/hub/blob_download.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "transport/download/blob_file.hpp"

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
  std::uint64_t most = 0;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(cache.blob(file.hash).parent_path(), ignored)) {
    if (entry.path().filename().string().starts_with(file.hash)) {
      most = std::max(most, size_of(entry).value_or(0));
    }
  }
  return most;
}

/// Returns the hash of the partial blob, once it is whole.
std::string complete_partial(hub_client& hub, const fs::path& partial, const remote_file& file) {
  const blob_file output(partial);
  hub.download(file, std::min(output.size(), file.size),
               [&](std::uint64_t offset, std::string_view bytes) { output.write(offset, bytes); });
  output.sync();
  // Reading the bytes back also vouches for those of an earlier run.
  return hash_of_file(
      partial, [&](std::uint64_t bytes) { hub.report(phase::verifying, file, bytes); },
      file.hash.size() == 40 ? hash_kind::git_blob : hash_kind::sha256);
}

} // namespace

std::uint64_t bytes_missing(const repository_cache& cache, const remote_file& file) {
  if (size_of(cache.blob(file.hash)) == file.size) {
    return 0;
  }
  return file.size - std::min(size_of(cache.partial_blob(file.hash)).value_or(0), file.size);
}

void download_blob(hub_client& hub, const repository_cache& cache, const remote_file& file) {
  const file_descriptor lock = lock_download(cache.blob_lock(file.hash), [&] {
    const std::uint64_t bytes = bytes_of_others(cache, file);
    hub.report(phase::waiting, file, bytes);
    return bytes;
  });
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
