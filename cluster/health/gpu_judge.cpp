#include "cluster/health/gpu_judge.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace troupe::cluster {

void gpu_judge::note_fault(const std::string& uuid, const std::string& error, time_point now) {
  history& past = histories_[uuid];
  std::erase_if(past.faults, [&](time_point when) { return now - when > fault_memory; });
  past.faults.push_back(now);
  if (past.faults.size() >= most_faults) {
    past = {.aside_until = now + time_aside,
            .reason = fmt::format("it has ended {} workers within {} minutes, the last with: {}",
                                  most_faults, fault_memory.count(), error)};
  }
}

std::vector<event> gpu_judge::follow(const std::vector<engine::gpu_state>& readings,
                                     time_point now) {
  std::vector<event> events;
  for (engine::gpu_state& gpu : gpus_) {
    const bool was_aside = gpu.trouble.has_value();
    const auto reading = std::ranges::find(readings, gpu.number, &engine::gpu_state::number);
    if (reading == readings.end()) {
      gpu.trouble = "its driver no longer shows it";
    } else if (reading->trouble) {
      gpu.trouble = reading->trouble;
    } else {
      const std::uint64_t most_seen = std::max(gpu.memory_bytes, reading->memory_bytes);
      gpu = *reading;
      gpu.memory_bytes = most_seen;
      if (const history& past = histories_[gpu.uuid]; now < past.aside_until) {
        gpu.trouble = past.reason;
      }
    }
    if (gpu.trouble && !was_aside) {
      events.push_back(
          {"gpu_set_aside", node_,
           fmt::format("GPU {} of node {} is set aside: {}", gpu.number, node_, *gpu.trouble)});
    } else if (was_aside && !gpu.trouble) {
      events.push_back({"gpu_returned", node_,
                        fmt::format("GPU {} of node {} is used again", gpu.number, node_)});
    }
  }
  return events;
}

} // namespace troupe::cluster
