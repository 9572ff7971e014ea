#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "transport/hub/blob_download.hpp"
#include "transport/hub/names.hpp"
#include "transport/hub/repository_cache.hpp"

namespace troupe::transport {

/// What one node's cache knows of a commit, so that another can serve a model without the hub.
struct snapshot_offer {
  std::string commit;
  /// Those that the model needs.
  std::vector<remote_file> files;
  /// Names that the commit is known to lack.
  std::set<std::string> absent;
  /// All that it has. Empty: unknown.
  std::vector<std::string> listing;
};

/// Absent if the cache does not name these files by their hashes, as where it has no links.
std::optional<snapshot_offer> offer_snapshot(const repository_cache& cache,
                                             const std::string& commit,
                                             std::vector<std::string> names);

std::string to_text(const snapshot_offer& offer);
/// No name in the result leads out of the cache. Throws `engine::model_error`.
snapshot_offer parse_snapshot_offer(std::string_view text);

/// Leaves the cache as a download from the hub would. Throws as `obtain_files` does.
void accept_snapshot(const repository_cache& cache, const snapshot_offer& offer,
                     const blob_supply& supply, const progress_listener& on_progress);

} // namespace troupe::transport
