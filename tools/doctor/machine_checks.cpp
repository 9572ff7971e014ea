#include <sys/resource.h>

#include <fmt/core.h>

#include "actors/node_supervisor/node_process.hpp"
#include "config/values.hpp"
#include "engine/cpu/kernels/selection.hpp"
#include "engine/machine/cgroup.hpp"
#include "engine/machine/machine.hpp"
#include "engine/types/model_source.hpp"
#include "tools/doctor/checks.hpp"
#include "transport/http/limits.hpp"
#include "transport/isolation/path_shield.hpp"

namespace troupe::tools::doctor {
namespace {

finding check_cpu() {
  const std::string_view fastest = engine::cpu::supported_kernels().front().name;
  try {
    const std::string_view chosen = engine::cpu::choose_kernels().name;
    const std::string found = fmt::format("{}, with the {} kernels", engine::cpu_model(), chosen);
    if (chosen != fastest) {
      return {"cpu", found, verdict::warning,
              fmt::format("it has the faster {} ones; unset TROUPE_CPU_KERNELS", fastest)};
    }
    if (chosen == "portable") {
      return {"cpu", found, verdict::warning,
              "for LLMs, use a GPU or a CPU with AVX2; a virtual machine may be hiding that"};
    }
    return {"cpu", found};
  } catch (const engine::model_error& error) {
    return {"cpu", error.what(), verdict::problem, "unset TROUPE_CPU_KERNELS, or use another CPU"};
  }
}

finding check_cores(const config::node_settings& node) {
  const auto quota = engine::cgroup::core_quota("/");
  const std::uint32_t usable = engine::usable_cores();
  const std::string found =
      fmt::format("{} for replicas, of {} that may run at once{}",
                  node.cpus.value_or(engine::usable_physical_cores()), usable,
                  quota ? fmt::format(", under a cgroup quota of {}", *quota) : "");
  if (quota == 0U) {
    return {"cores", found, verdict::warning,
            "the quota is less than a core, so every thread stalls; raise the container's limit"};
  }
  if (node.cpus > usable) {
    return {"cores", found, verdict::warning,
            fmt::format("threads would wait for each other; lower the node's cpus to {}", usable)};
  }
  return {"cores", found};
}

finding check_memory(const config::node_settings& node) {
  constexpr unsigned mebibyte_bits = 20;
  const std::uint64_t usable = engine::usable_memory_bytes();
  const std::string found =
      fmt::format("{} MiB can be taken{}", usable >> mebibyte_bits,
                  engine::cgroup::memory_room_bytes("/") ? ", under a cgroup's limit" : "");
  if (node.memory_bytes && *node.memory_bytes > usable) {
    return {"memory", found, verdict::warning,
            fmt::format("workers may be killed; free some, or lower the node's memory from {}",
                        config::format_memory(*node.memory_bytes))};
  }
  return {"memory", found};
}

/// A node raises its soft limit by itself.
finding check_open_files() {
  const std::size_t wanted = 2 * transport::http::limits().connections;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const std::string found = fmt::format("up to {} may be open", limit.rlim_max);
  if (limit.rlim_max < wanted) {
    return {
        "files", found, verdict::warning,
        fmt::format("fewer clients can connect; raise `ulimit -Hn` or LimitNOFILE to {}", wanted)};
  }
  return {"files", found};
}

finding check_gpu(const engine::gpu_state& gpu, bool has_engine) {
  constexpr unsigned mebibyte_bits = 20;
  const std::string found = fmt::format("GPU {} ({}) has {} MiB free", gpu.number, gpu.name,
                                        gpu.free_bytes >> mebibyte_bits);
  if (gpu.trouble) {
    return {"gpu", fmt::format("GPU {} is set aside: {}", gpu.number, *gpu.trouble),
            verdict::problem, "see `nvidia-smi -q`, or leave it out of the node's gpus"};
  }
  if (!has_engine) {
    return {"gpu", found, verdict::warning,
            "this build has no CUDA engine; build Troupe where there is a CUDA toolkit"};
  }
  if (gpu.architecture < engine::least_gpu_architecture) {
    return {"gpu", found, verdict::warning,
            "it is too old for bf16; serve LLMs on it with an outside engine"};
  }
  return {"gpu", found};
}

findings check_gpus(const config::node_settings& node) {
  const engine::gpu_inventory gpus = actors::visible_gpus(node);
  findings all;
  for (const engine::gpu_state& gpu : gpus.devices) {
    all.push_back(check_gpu(gpu, gpus.has_engine));
  }
  if (gpus.is_broken) {
    all.push_back({"gpu", "none: " + gpus.absence, verdict::problem,
                   "mend the driver until `nvidia-smi` works; after an upgrade, reboot"});
  } else if (node.gpus && gpus.devices.size() < node.gpus->size()) {
    all.push_back({"gpu",
                   fmt::format("the node's gpus names {}, and it sees {} of those",
                               node.gpus->size(), gpus.devices.size()),
                   verdict::problem, "compare it with `nvidia-smi -L` and CUDA_VISIBLE_DEVICES"});
  } else if (gpus.devices.empty()) {
    all.push_back({"gpu", "none: " + gpus.absence});
  }
  return all;
}

finding check_isolation() {
  if (transport::path_shield::is_possible()) {
    return {"isolation", "Landlock keeps models' code from the node's secrets"};
  }
  return {"isolation", "without Landlock, a model's code can read the node's secrets",
          verdict::warning, "use Linux 5.19 or later with Landlock, or deploy only trusted models"};
}

} // namespace

findings check_machine(const config::node_settings& node) {
  findings all{check_cpu(), check_cores(node), check_memory(node), check_open_files()};
  const findings gpus = check_gpus(node);
  all.insert(all.end(), gpus.begin(), gpus.end());
  all.push_back(check_isolation());
  return all;
}

} // namespace troupe::tools::doctor
