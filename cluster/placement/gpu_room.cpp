#include "cluster/placement/gpu_room.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <vector>

#include <fmt/core.h>

namespace troupe::cluster {
namespace {

using engine::gpu_state;

/// The driver's own, NCCL's, and the buffers of a step.
constexpr std::uint64_t gpu_working_bytes = std::uint64_t{2} << 30U;

bool is_own_engine(const assignment& worker) {
  return worker.runtime == config::runtime_kind::troupe;
}

bool awaits_gpu(const assignment& worker) {
  return worker.is_on_gpu && worker.grant.gpus.empty();
}

/// Whether its size is ours to choose.
bool is_stretchy(const assignment& worker) {
  return is_own_engine(worker) && !worker.settings.resources.gpus;
}

double stated_gpus(const assignment& worker) {
  return worker.settings.resources.gpus.value_or(1) / worker.rank_count();
}

std::size_t gpus_needed(const assignment& worker) {
  return is_stretchy(worker) ? 1 : static_cast<std::size_t>(std::ceil(stated_gpus(worker)));
}

/// With a KV pool of less than a sixteenth of its weights, a model serves too few streams at once.
std::uint64_t least_bytes_on(const gpu_state& gpu, const assignment& worker) {
  if (is_stretchy(worker)) {
    return worker.weight_bytes + (worker.weight_bytes / 16) + gpu_working_bytes;
  }
  return static_cast<std::uint64_t>(std::min(stated_gpus(worker), 1.0) *
                                    static_cast<double>(gpu.memory_bytes));
}

/// All of the GPU, unless that would leave room for another of its size.
std::uint64_t ample_bytes_on(const gpu_state& gpu, const assignment& worker) {
  const std::uint64_t ample = (3 * worker.weight_bytes) + (2 * gpu_working_bytes);
  if (!is_stretchy(worker)) {
    return least_bytes_on(gpu, worker);
  }
  return 2 * ample <= gpu.memory_bytes ? ample : gpu.memory_bytes;
}

struct gpu_account {
  const gpu_state* gpu = nullptr;
  std::uint64_t free_bytes = 0;
  std::vector<const assignment*> workers;

  void book(const assignment& worker, std::uint64_t bytes) {
    free_bytes -= std::min(free_bytes, bytes);
    workers.push_back(&worker);
  }

  [[nodiscard]] bool admits(const assignment& worker) const {
    const auto is_fellow_rank = [&](const assignment* other) {
      return !worker.ranks.empty() && other->replica.at_rank(0) == worker.replica.at_rank(0);
    };
    return !gpu->trouble && std::ranges::none_of(workers, is_fellow_rank) &&
           (!is_own_engine(worker) || gpu->architecture >= engine::least_gpu_architecture);
  }

  /// The lowest is best: away from its siblings, then the fullest that has ample room, so that
  /// whole GPUs stay free, and failing that the emptiest.
  [[nodiscard]] auto cost_for(const assignment& worker) const {
    const auto is_sibling = [&](const assignment* other) {
      return other->settings.name == worker.settings.name && other->revision == worker.revision;
    };
    const bool is_tight = free_bytes < ample_bytes_on(*gpu, worker);
    return std::tuple(std::ranges::count_if(workers, is_sibling), is_tight,
                      is_tight ? ~free_bytes : free_bytes);
  }
};

/// Books the grants that there are. It points at the workers that it has seen.
class gpu_ledger {
public:
  gpu_ledger(const engine::gpu_inventory& machine, std::span<const assignment> placed) {
    for (const gpu_state& gpu : machine.devices) {
      gpu_account& account = accounts.emplace_back(gpu_account{&gpu, gpu.memory_bytes});
      for (const assignment& worker : placed) {
        const auto grant = std::ranges::find(worker.grant.gpus, gpu.uuid, &engine::gpu_grant::uuid);
        if (grant != worker.grant.gpus.end()) {
          account.book(worker, grant->memory_bytes);
        }
      }
    }
  }

  /// Books the least that it needs, and returns where. Empty if there is no room.
  std::vector<gpu_account*> seat(const assignment& worker) {
    std::vector<gpu_account*> seats;
    for (gpu_account& account : accounts) {
      if (account.admits(worker) && least_bytes_on(*account.gpu, worker) <= account.free_bytes) {
        seats.push_back(&account);
      }
    }
    std::ranges::stable_sort(seats, {}, [&](const auto* each) { return each->cost_for(worker); });
    seats.resize(seats.size() < gpus_needed(worker) ? 0 : gpus_needed(worker));
    for (gpu_account* account : seats) {
      account->book(worker, least_bytes_on(*account->gpu, worker));
    }
    return seats;
  }

  std::vector<gpu_account> accounts;
};

std::string why_unusable(const gpu_state& gpu) {
  return gpu.trouble
             ? fmt::format("GPU {} is set aside: {}", gpu.number, *gpu.trouble)
             : fmt::format("GPU {} ({}) is sm_{}, and bf16 needs sm_{} or later", gpu.number,
                           gpu.name, gpu.architecture, engine::least_gpu_architecture);
}

std::string describe_lack(const gpu_ledger& ledger, const assignment& worker) {
  const assignment alone{.runtime = worker.runtime};
  const auto is_usable = [&](const gpu_account& account) { return account.admits(alone); };
  const auto usable = static_cast<std::size_t>(std::ranges::count_if(ledger.accounts, is_usable));
  std::vector<const gpu_account*> open;
  for (const gpu_account& account : ledger.accounts) {
    if (account.admits(worker)) {
      open.push_back(&account);
    }
  }
  if (const std::size_t needed = gpus_needed(worker) * worker.rank_count();
      usable < needed || open.empty()) {
    const auto unusable = std::ranges::find_if_not(ledger.accounts, is_usable);
    return fmt::format(
        "not enough GPUs: a replica needs {}, but the node has {}{}", needed, usable,
        unusable == ledger.accounts.end() ? "" : "; " + why_unusable(*unusable->gpu));
  }
  std::ranges::stable_sort(open, std::greater(), &gpu_account::free_bytes);
  const gpu_account& best = *open.at(gpus_needed(worker) - 1);
  return fmt::format(
      "not enough GPU memory: a worker needs {} MiB, but GPU {} has {} MiB available; free some, "
      "or use {}",
      least_bytes_on(*best.gpu, worker) >> 20U, best.gpu->number, best.free_bytes >> 20U,
      is_stretchy(worker) ? "more GPUs, a smaller or quantized model, or the device cpu"
                          : "a lower resources.gpus");
}

} // namespace

bool suits_own_engine(const engine::gpu_inventory& machine) {
  const auto may_suit = [](const gpu_state& gpu) {
    return gpu.trouble || gpu.architecture >= engine::least_gpu_architecture;
  };
  return machine.has_engine &&
         (machine.is_broken || std::ranges::any_of(machine.devices, may_suit));
}

bool has_troubled_gpu(const engine::gpu_inventory& machine, const assignment& worker) {
  return std::ranges::any_of(worker.grant.gpus, [&](const engine::gpu_grant& grant) {
    const auto gpu = std::ranges::find(machine.devices, grant.uuid, &gpu_state::uuid);
    return gpu == machine.devices.end() || gpu->trouble;
  });
}

double gpu_share_of(const engine::gpu_inventory& machine, const assignment& worker) {
  if (!worker.is_on_gpu || !is_stretchy(worker)) {
    return worker.is_on_gpu ? stated_gpus(worker) : 0;
  }
  if (machine.devices.empty()) {
    return 1;
  }
  const gpu_state& largest =
      *std::ranges::max_element(machine.devices, {}, &gpu_state::memory_bytes);
  return static_cast<double>(ample_bytes_on(largest, worker)) /
         std::max(static_cast<double>(largest.memory_bytes), 1.0);
}

std::optional<std::string> lack_of_gpus(const engine::gpu_inventory& machine,
                                        std::span<const assignment> placed,
                                        const assignment& candidate) {
  if (!candidate.is_on_gpu) {
    return std::nullopt;
  }
  if (machine.devices.empty()) {
    return fmt::format("the node has no GPU{}{}; use the device cpu, or a node that has one",
                       machine.absence.empty() ? "" : ": ", machine.absence);
  }
  if (is_own_engine(candidate) && !machine.has_engine) {
    return "the node's program has no CUDA engine; build it again with a CUDA toolkit";
  }
  gpu_ledger ledger(machine, placed);
  for (const assignment& worker : placed) {
    if (awaits_gpu(worker)) {
      ledger.seat(worker);
    }
  }
  if (ledger.seat(candidate).empty()) {
    return describe_lack(ledger, candidate);
  }
  return std::nullopt;
}

void fill_gpu_grants(const engine::gpu_inventory& machine, std::span<assignment> placed,
                     bool keeps_room) {
  gpu_ledger ledger(machine, placed);
  std::vector<std::pair<assignment*, const gpu_account*>> stretchy;
  for (assignment& worker : placed) {
    if (!awaits_gpu(worker)) {
      continue;
    }
    for (const gpu_account* seat : ledger.seat(worker)) {
      const gpu_state& gpu = *seat->gpu;
      worker.grant.gpus.push_back({gpu.number, gpu.uuid, least_bytes_on(gpu, worker), gpu.name});
      if (is_stretchy(worker)) {
        stretchy.emplace_back(&worker, seat);
      }
    }
  }
  for (const auto& [worker, seat] : stretchy) {
    const auto sharers = static_cast<std::uint64_t>(
        std::ranges::count(stretchy, seat, &decltype(stretchy)::value_type::second));
    std::uint64_t& bytes = worker->grant.gpus.front().memory_bytes;
    bytes += seat->free_bytes / sharers;
    bytes = keeps_room ? std::min(bytes, ample_bytes_on(*seat->gpu, *worker)) : bytes;
  }
}

} // namespace troupe::cluster
