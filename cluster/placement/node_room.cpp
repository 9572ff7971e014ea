#include "cluster/placement/node_room.hpp"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include <fmt/core.h>

namespace troupe::cluster {
namespace {

constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20U;

/// A worker's code, stacks and activations.
constexpr std::uint64_t worker_overhead_bytes = 48 * mebibyte;

/// Whether a pool suits the model is for the worker to say.
constexpr std::uint64_t least_pool_bytes = 48 * mebibyte;

bool awaits_grant(const assignment& replica) {
  return replica.grant.memory_bytes == 0;
}

std::uint64_t minus(std::uint64_t total, std::uint64_t part) {
  return total - std::min(total, part);
}

/// All but its weights.
std::uint64_t private_bytes(const assignment& replica) {
  const std::uint64_t least =
      replica.settings.resources.memory_bytes.value_or(replica.weight_bytes + least_pool_bytes);
  const std::uint64_t granted = awaits_grant(replica) ? least : replica.grant.memory_bytes;
  return minus(granted, replica.weight_bytes) + worker_overhead_bytes;
}

std::uint64_t used_bytes(std::span<const assignment> placed) {
  std::set<std::pair<std::string, config::quantize_choice>> mapped;
  std::uint64_t total = 0;
  for (const assignment& replica : placed) {
    const bool is_first = mapped.emplace(replica.settings.model, replica.settings.quantize).second;
    total += private_bytes(replica) + (is_first ? replica.weight_bytes : 0);
  }
  return total;
}

} // namespace

std::optional<std::string> lack_of_room(machine_capacity machine,
                                        std::span<const assignment> placed,
                                        const assignment& candidate) {
  if (const auto cpus = candidate.settings.resources.cpus; cpus && *cpus > machine.cores) {
    return fmt::format("resources.cpus is {}, but the node has {}", *cpus, machine.cores);
  }
  std::vector<assignment> all(placed.begin(), placed.end());
  all.push_back(candidate);
  if (used_bytes(all) <= machine.memory_bytes) {
    return std::nullopt;
  }
  return fmt::format(
      "not enough memory: the weights need {} MiB and each replica {} MiB more, but {} MiB are "
      "available; free some, or use {}",
      (candidate.weight_bytes + mebibyte - 1) / mebibyte, private_bytes(candidate) / mebibyte,
      minus(machine.memory_bytes, used_bytes(placed)) / mebibyte,
      placed.empty() ? "a smaller or quantized model" : "fewer replicas");
}

void fill_grants(machine_capacity machine, std::span<assignment> placed, bool keeps_room) {
  const auto waiting = static_cast<std::uint64_t>(std::ranges::count_if(placed, awaits_grant));
  if (waiting == 0) {
    return;
  }
  const std::uint64_t spare = minus(machine.memory_bytes, used_bytes(placed)) / waiting;
  std::uint64_t pool_bytes = (least_pool_bytes + spare) / 4 * 3;
  if (keeps_room) {
    pool_bytes = std::min(pool_bytes, std::max(machine.memory_bytes / 8, least_pool_bytes));
  }
  const auto sharers = static_cast<std::uint32_t>(placed.size());
  std::uint32_t spare_cores = machine.cores % sharers;
  for (assignment& replica : placed) {
    if (awaits_grant(replica)) {
      const std::uint32_t extra_core = spare_cores > 0 ? 1 : 0;
      spare_cores -= extra_core;
      const config::resource_settings& wanted = replica.settings.resources;
      replica.grant = {wanted.cpus.value_or(std::max(1U, (machine.cores / sharers) + extra_core)),
                       wanted.memory_bytes.value_or(replica.weight_bytes + pool_bytes)};
    }
  }
}

} // namespace troupe::cluster
