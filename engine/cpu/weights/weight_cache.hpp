#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "engine/cache/cache_lease.hpp"
#include "engine/cpu/system/mapping.hpp"
#include "engine/cpu/system/thread_pool.hpp"
#include "engine/cpu/weights/packing_plan.hpp"

namespace troupe::engine::cpu {

struct weight_key {
  /// From `weights_name`.
  std::string model;
  /// The cache keeps one file for each model and format.
  std::string format;
  /// Changes whenever the packed bytes would.
  std::string contents;
};

struct mapped_weights {
  mapping bytes;
  /// Of the matrices that were packed. A file keeps it after its last one.
  digest contents;
  /// Null for private memory.
  std::unique_ptr<cache_lease> lease;
};

/// `weights` in the cache.
std::filesystem::path default_weight_folder();

/// Maps the bytes of `plan` from a file in that folder, so that all replicas on a machine share one
/// copy and a restart packs nothing. The first to need the file makes room, writes it, and removes
/// any that it outdates. Where that fails, this warns and packs into private memory instead.
mapped_weights map_weights(const packing_plan& plan, const weight_key& key, thread_pool& threads);

} // namespace troupe::engine::cpu
