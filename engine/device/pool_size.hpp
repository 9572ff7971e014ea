#pragma once

#include <cstdint>

#include "engine/types/replica.hpp"

namespace troupe::engine {

/// What a model takes on some device.
struct model_footprint {
  std::uint64_t weight_bytes = 0;
  std::uint64_t block_bytes = 0;
  /// The model's own limit.
  std::uint32_t max_context = 0;
  /// What it needs beside weights and pool, if that counts against the grant.
  std::uint64_t working_bytes = 0;
  /// Nothing else can use what the pool leaves of the grant.
  bool fills_grant = false;
};

struct pool_size {
  std::uint32_t blocks = 0;
  /// Never more than the pool holds.
  std::uint32_t max_context = 0;
};

/// The pool takes all or half of what the grant leaves beside the weights, or more if one full
/// context needs it. The context shrinks to fit the pool unless the user chose it. Throws
/// `model_error`, with the numbers, when the model or the chosen context cannot fit.
pool_size size_pool(const replica_spec& spec, const model_footprint& model);

} // namespace troupe::engine
