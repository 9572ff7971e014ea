#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "transport/download/progress.hpp"
#include "transport/hub/names.hpp"
#include "transport/hub/repository_cache.hpp"

// These throw `engine::model_error` and `std::filesystem::filesystem_error`.

namespace troupe::transport {

/// Where a repository's bytes come from: the hub, or a peer.
struct blob_supply {
  /// For messages.
  std::string repository;
  /// Leaves the whole file at `partial`, which may hold what an earlier run left.
  std::function<void(const remote_file&, const std::filesystem::path& partial,
                     const progress_listener&)>
      complete;
  /// How many calls of that may run at once.
  std::size_t width = 1;
};

/// Throws unless the disk has room for what the cache lacks of these files.
void require_room_for(const repository_cache& cache, const std::vector<remote_file>& files);

/// Puts the files into their snapshot, in the given order. It waits for another process that is
/// downloading one, resumes what one left behind, and lets nothing in whose hash is wrong.
void obtain_files(const repository_cache& cache, const std::vector<remote_file>& files,
                  const blob_supply& supply, const progress_listener& on_progress);

} // namespace troupe::transport
