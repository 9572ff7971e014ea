#include "transport/isolation/core_claim.hpp"

#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <utility>

#include <fmt/core.h>

namespace troupe::transport {
namespace {

struct physical_core {
  /// Its lowest hyperthread.
  int id = 0;
  std::vector<int> cpus;
  long own_claims = 0;
};

std::vector<physical_core> allowed_cores() {
  cpu_set_t allowed{};
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  std::map<int, std::vector<int>> by_id;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) {
      std::ifstream siblings(
          fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
      int lowest = 0;
      by_id[siblings >> lowest ? lowest : cpu].push_back(cpu);
    }
  }
  std::vector<physical_core> cores;
  cores.reserve(by_id.size());
  for (auto& [id, cpus] : by_id) {
    cores.push_back({id, std::move(cpus)});
  }
  return cores;
}

/// Absent if another has it. Where sockets fail, the core is taken without a name.
std::optional<file_descriptor> take_name(int core, std::uint32_t sharers) {
  file_descriptor name(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  fmt::format_to(&address.sun_path[1], "troupe/core/{}/{}", core, sharers);
  if (::bind(name.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
      errno == EADDRINUSE) {
    return std::nullopt;
  }
  return name;
}

std::pair<std::vector<physical_core>::iterator, file_descriptor> take_least_claimed(
    std::vector<physical_core>& cores) {
  const long fewest = std::ranges::min_element(cores, {}, &physical_core::own_claims)->own_claims;
  for (std::uint32_t sharers = 0;; ++sharers) {
    for (auto core = cores.begin(); core != cores.end(); ++core) {
      if (auto name = core->own_claims == fewest ? take_name(core->id, sharers) : std::nullopt) {
        return {core, std::move(*name)};
      }
    }
  }
}

} // namespace

core_claim::core_claim(std::uint32_t cores) {
  std::vector<physical_core> left = allowed_cores();
  if (cores >= left.size()) {
    return;
  }
  // Containers do not see each other's claims, and would all begin with the same core.
  static const std::size_t first = std::random_device()();
  std::ranges::rotate(left, left.begin() + static_cast<std::ptrdiff_t>(first % left.size()));

  static std::mutex mutex;
  static std::map<int, std::shared_ptr<const int>> shares;
  const std::scoped_lock lock(mutex);
  for (physical_core& core : left) {
    core.own_claims =
        shares.try_emplace(core.id, std::make_shared<int>()).first->second.use_count();
  }
  while (names_.size() < cores) {
    auto [core, name] = take_least_claimed(left);
    names_.push_back(std::move(name));
    shares_.push_back(shares.at(core->id));
    cpus_.insert(cpus_.end(), core->cpus.begin(), core->cpus.end());
    left.erase(core);
  }
  std::ranges::sort(cpus_);
}

bool core_claim::enter() const {
  cpu_set_t chosen{};
  for (const int cpu : cpus_) {
    CPU_SET(cpu, &chosen);
  }
  return cpus_.empty() || ::sched_setaffinity(0, sizeof chosen, &chosen) == 0;
}

} // namespace troupe::transport
