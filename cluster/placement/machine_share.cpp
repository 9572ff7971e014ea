#include "cluster/placement/machine_share.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace troupe::cluster {
namespace {

constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20U;

/// A worker's code, stacks and activations.
constexpr std::uint64_t worker_overhead_bytes = 48 * mebibyte;

/// The overhead and a small KV pool. Whether a pool suits the model is for the worker to say.
constexpr std::uint64_t least_worker_bytes = 96 * mebibyte;

} // namespace

std::vector<replica_placement> share_machine(machine_capacity machine, std::uint64_t weight_bytes,
                                             std::uint32_t replicas) {
  const std::uint64_t spare = machine.memory_bytes - std::min(machine.memory_bytes, weight_bytes);
  const auto fitting =
      static_cast<std::uint32_t>(std::min<std::uint64_t>(replicas, spare / least_worker_bytes));

  std::vector<replica_placement> placements;
  placements.reserve(replicas);
  for (std::uint32_t index = 0; index < fitting; ++index) {
    const std::uint32_t extra_core = index < machine.cores % fitting ? 1 : 0;
    const std::uint64_t pool_bytes = (spare / fitting - worker_overhead_bytes) / 4 * 3;
    placements.emplace_back(engine::resource_grant{
        .threads = std::max(1U, machine.cores / fitting + extra_core),
        .memory_bytes = weight_bytes + pool_bytes,
    });
  }
  for (std::uint32_t index = fitting; index < replicas; ++index) {
    placements.emplace_back(no_room{fmt::format(
        "not enough memory: the weights need {} MiB and each replica {} MiB more, but {} MiB are "
        "available; free some, or use {}",
        (weight_bytes + mebibyte - 1) / mebibyte, least_worker_bytes / mebibyte,
        machine.memory_bytes / mebibyte,
        fitting == 0 ? "a smaller or quantized model" : "fewer replicas")});
  }
  return placements;
}

} // namespace troupe::cluster
