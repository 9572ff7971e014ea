#include "engine/machine/machine.hpp"

#include <algorithm>
#include <set>
#include <string>
#include <thread>

#include <unistd.h>

#include "engine/machine/cgroup.hpp"
#include "engine/machine/kernel_files.hpp"

namespace troupe::engine {
namespace {

namespace fs = std::filesystem;
using kernel_files::cpu_list;
using kernel_files::field;
using kernel_files::number;
using kernel_files::read;

std::set<std::uint64_t> allowed_cpus(const fs::path& root) {
  auto allowed = cpu_list(field(read(root / "proc/self/status"), "Cpus_allowed_list"));
  // A virtual machine's mask can include CPUs that have yet to be plugged in.
  const auto online = cpu_list(read(root / "sys/devices/system/cpu/online"));
  if (!online.empty()) {
    std::erase_if(allowed, [&](std::uint64_t cpu) { return !online.contains(cpu); });
  }
  return allowed;
}

std::uint32_t within_quota(std::uint64_t cpus, const fs::path& root) {
  if (cpus == 0) {
    cpus = std::thread::hardware_concurrency();
  }
  cpus = std::min(cpus, cgroup::core_quota(root).value_or(cpus));
  return std::max(static_cast<std::uint32_t>(cpus), 1U);
}

std::uint64_t available_bytes(const fs::path& root) {
  if (const auto kibibytes = number(field(read(root / "proc/meminfo"), "MemAvailable"))) {
    return *kibibytes * 1024;
  }
  return static_cast<std::uint64_t>(sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

} // namespace

std::uint32_t usable_cores(const fs::path& root) {
  return within_quota(allowed_cpus(root).size(), root);
}

std::uint32_t usable_physical_cores(const fs::path& root) {
  std::set<std::uint64_t> cores;
  for (const auto cpu : allowed_cpus(root)) {
    const auto folder = root / "sys/devices/system/cpu" / ("cpu" + std::to_string(cpu));
    const auto lowest_sibling = number(read(folder / "topology/thread_siblings_list"));
    cores.insert(lowest_sibling.value_or(cpu));
  }
  return within_quota(cores.size(), root);
}

std::uint64_t usable_memory_bytes(const fs::path& root) {
  const auto available = available_bytes(root);
  return std::min(available, cgroup::memory_room_bytes(root).value_or(available));
}

std::string cpu_model(const std::filesystem::path& root) {
  const std::string text = kernel_files::read(root / "proc/cpuinfo");
  const std::vector<std::string_view> lines = kernel_files::split(text, "\n");
  std::string model;
  for (const std::string_view key :
       {"model name\t: ", "cpu family\t: ", "model\t\t: ", "CPU implementer\t: ", "CPU part\t: "}) {
    const auto line = std::ranges::find_if(lines, [&](auto each) { return each.starts_with(key); });
    if (line != lines.end()) {
      model.append(model.empty() ? "" : " ").append(line->substr(key.size()));
    }
  }
  return model.empty() ? "an unknown CPU" : model;
}

} // namespace troupe::engine
