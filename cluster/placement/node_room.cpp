#include "cluster/placement/node_room.hpp"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "cluster/placement/gpu_room.hpp"

namespace troupe::cluster {
namespace {

constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20U;

/// A worker's code, stacks and activations.
constexpr std::uint64_t worker_overhead_bytes = 48 * mebibyte;

/// Whether a pool suits the model is for the worker to say.
constexpr std::uint64_t least_pool_bytes = 48 * mebibyte;

/// The driver, cuBLAS and pinned buffers. The weights only pass through.
constexpr std::uint64_t gpu_host_bytes = 1024 * mebibyte;

bool awaits_grant(const assignment& replica) {
  return replica.grant.memory_bytes == 0;
}

std::uint64_t minus(std::uint64_t total, std::uint64_t part) {
  return total - std::min(total, part);
}

bool is_llm_on_gpu(const assignment& replica) {
  return replica.runtime == config::runtime_kind::troupe && replica.is_on_gpu;
}

/// Only our own engine maps its weights, so that replicas share them.
std::uint64_t shared_bytes(const assignment& replica) {
  return replica.runtime == config::runtime_kind::troupe && !replica.is_on_gpu
             ? replica.weight_bytes
             : 0;
}

/// Whether it needs no more than its files suggest. An LLM on the CPU can use all that it is given.
bool is_modest(const assignment& replica) {
  return config::is_batched(replica.runtime) || replica.runtime == config::runtime_kind::remote ||
         is_llm_on_gpu(replica);
}

struct memory_need {
  std::uint64_t least = 0;
  /// Of a modest replica.
  std::uint64_t ample = 0;
};

/// A runtime may hold a model's file and its loaded form at once. Python adds its libraries.
memory_need need_of(const assignment& replica) {
  const std::uint64_t files = replica.weight_bytes;
  if (is_llm_on_gpu(replica)) {
    return {gpu_host_bytes, gpu_host_bytes};
  }
  switch (replica.runtime) {
    case config::runtime_kind::troupe:
      return {files + least_pool_bytes};
    case config::runtime_kind::onnx:
      return {(2 * files) + (64 * mebibyte), (4 * files) + (512 * mebibyte)};
    case config::runtime_kind::mlflow:
      return {(2 * files) + (256 * mebibyte), (4 * files) + (2048 * mebibyte)};
    case config::runtime_kind::media:
      return {files + (384 * mebibyte), files + (2048 * mebibyte)};
    case config::runtime_kind::remote:
      return {64 * mebibyte, 256 * mebibyte};
    default:
      return {files + (256 * mebibyte)};
  }
}

/// All but the weights that it shares.
std::uint64_t private_bytes(const assignment& replica) {
  const std::uint64_t least =
      replica.settings.resources.memory_bytes.value_or(need_of(replica).least);
  const std::uint64_t granted = awaits_grant(replica) ? least : replica.grant.memory_bytes;
  return minus(granted, shared_bytes(replica)) + worker_overhead_bytes;
}

std::uint64_t used_bytes(std::span<const assignment> placed) {
  std::set<std::tuple<std::string, config::quantize_choice, std::uint32_t, std::uint32_t>> mapped;
  std::uint64_t total = 0;
  for (const assignment& replica : placed) {
    const bool is_first =
        shared_bytes(replica) > 0 && mapped
                                         .emplace(replica.settings.model, replica.settings.quantize,
                                                  replica.replica.rank, replica.rank_count())
                                         .second;
    total += private_bytes(replica) + (is_first ? replica.weight_bytes : 0);
  }
  return total;
}

/// What each waiting replica may take beside its weights.
std::uint64_t pool_share(const machine_capacity& machine, std::span<const assignment> placed,
                         bool keeps_room, std::uint32_t to_come) {
  const auto waiting =
      std::max<std::uint64_t>(std::ranges::count_if(placed, awaits_grant) + to_come, 1);
  const std::uint64_t spare = minus(machine.memory_bytes, used_bytes(placed)) / waiting;
  const std::uint64_t share = (least_pool_bytes + spare) / 4 * 3;
  return keeps_room ? std::min(share, std::max(machine.memory_bytes / 8, least_pool_bytes)) : share;
}

/// Further threads would only spin on a small model. One on a GPU needs them only to load.
engine::resource_grant modest_grant(const assignment& replica, std::uint32_t cores,
                                    std::uint64_t pool_bytes) {
  constexpr std::uint32_t loading_threads = 4;
  const auto useful =
      is_llm_on_gpu(replica)
          ? loading_threads
          : static_cast<std::uint32_t>(1 + (replica.weight_bytes / (16 * mebibyte)));
  const config::resource_settings& wanted = replica.settings.resources;
  const memory_need need = need_of(replica);
  return {wanted.cpus.value_or(std::clamp(cores, 1U, useful)),
          wanted.memory_bytes.value_or(
              std::min(need.ample, need.least + minus(pool_bytes, least_pool_bytes)))};
}

} // namespace

memory_footprint footprint_of(const assignment& replica) {
  return {private_bytes(replica), shared_bytes(replica)};
}

bool is_sized_by_node(const assignment& replica) {
  return awaits_grant(replica) && !is_modest(replica);
}

bool has_cores(const machine_capacity& machine, std::span<const assignment> placed,
               const assignment& candidate) {
  std::uint32_t asked = 0;
  for (const assignment& replica : placed) {
    asked += replica.settings.resources.cpus.value_or(0);
  }
  const auto& cpus = candidate.settings.resources.cpus;
  return !cpus || asked + *cpus <= machine.cores;
}

std::optional<std::string> lack_of_room(const machine_capacity& machine,
                                        std::span<const assignment> placed,
                                        const assignment& candidate) {
  if (const auto cpus = candidate.settings.resources.cpus; cpus && *cpus > machine.cores) {
    return fmt::format("resources.cpus is {}, but the node has {}", *cpus, machine.cores);
  }
  if (auto lack = lack_of_gpus(machine.gpus, placed, candidate)) {
    return lack;
  }
  std::vector<assignment> all(placed.begin(), placed.end());
  all.push_back(candidate);
  if (used_bytes(all) <= machine.memory_bytes) {
    return std::nullopt;
  }
  const std::uint64_t available = minus(machine.memory_bytes, used_bytes(placed));
  if (candidate.runtime != config::runtime_kind::troupe || candidate.is_on_gpu) {
    return fmt::format(
        "not enough memory: each replica needs {} MiB, but {} MiB are available; free some, or "
        "lower resources.memory",
        private_bytes(candidate) / mebibyte, available / mebibyte);
  }
  return fmt::format(
      "not enough memory: the weights need {} MiB and each replica {} MiB more, but {} MiB are "
      "available; free some, or use {}",
      (candidate.weight_bytes + mebibyte - 1) / mebibyte, private_bytes(candidate) / mebibyte,
      available / mebibyte, placed.empty() ? "a smaller or quantized model" : "fewer replicas");
}

void fill_grants(const machine_capacity& machine, std::span<assignment> placed, bool keeps_room,
                 std::uint32_t to_come) {
  if (std::ranges::none_of(placed, awaits_grant)) {
    return;
  }
  const auto all = static_cast<std::uint32_t>(placed.size());
  const std::uint64_t first_share = pool_share(machine, placed, keeps_room, 0);
  std::uint32_t cores = machine.cores;
  std::uint32_t sharers = all;
  for (assignment& replica : placed) {
    if (is_modest(replica)) {
      if (awaits_grant(replica)) {
        replica.grant = modest_grant(replica, machine.cores / all, first_share);
      }
      cores -= std::min({cores, replica.grant.threads, std::max(machine.cores / all, 1U)});
      --sharers;
    }
  }
  if (sharers == 0) {
    return;
  }
  to_come = std::min(to_come, cores - std::min(cores, sharers));
  sharers += to_come;
  const std::uint64_t pool_bytes = pool_share(machine, placed, keeps_room, to_come);
  std::uint32_t spare_cores = cores % sharers;
  for (assignment& replica : placed) {
    if (awaits_grant(replica)) {
      const std::uint32_t extra_core = spare_cores > 0 ? 1 : 0;
      spare_cores -= extra_core;
      const config::resource_settings& wanted = replica.settings.resources;
      replica.grant = {
          wanted.cpus.value_or(std::max(1U, (cores / sharers) + extra_core)),
          wanted.memory_bytes.value_or(need_of(replica).least - least_pool_bytes + pool_bytes)};
    }
  }
}

} // namespace troupe::cluster
