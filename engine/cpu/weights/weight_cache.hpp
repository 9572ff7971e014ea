#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "engine/cpu/system/mapping.hpp"
#include "engine/cpu/system/thread_pool.hpp"
#include "engine/cpu/weights/packing_plan.hpp"

namespace troupe::engine::cpu {

struct weight_key {
  /// Names the model and its format. The cache keeps one file for each.
  std::string model;
  /// Changes whenever the packed bytes would.
  std::string contents;
};

struct mapped_weights {
  mapping bytes;
  /// Of the matrices that were packed. A file keeps it after its last one.
  digest contents;
};

/// `weights` under TROUPE_CACHE_DIR, else under `troupe` in the user's cache folder.
std::optional<std::filesystem::path> default_weight_folder();

/// Maps the bytes of `plan` from a file in `folder`, so that all replicas on a machine share one
/// copy and a restart packs nothing. The first to need the file writes it, and removes any that it
/// outdates or that nobody has opened for a month. Where that fails, this warns and packs into
/// private memory instead.
mapped_weights map_weights(const packing_plan& plan, const weight_key& key,
                           const std::optional<std::filesystem::path>& folder,
                           thread_pool& threads);

} // namespace troupe::engine::cpu
