#include <algorithm>

#include "engine/cpu/cpu_executor.hpp"
#include "engine/cpu/weights/weight_cache.hpp"
#include "engine/llm/llm_engine.hpp"
#include "engine/machine/machine.hpp"

namespace troupe::engine {

std::unique_ptr<executor> load_executor(const replica_spec& spec) {
  return cpu::load_cpu_executor(spec);
}

calibration_site calibration_site_for(const replica_spec& spec) {
  std::string hardware = cpu_model();
  if (!spec.grant.gpus.empty()) {
    hardware = spec.grant.gpus.front().name;
  }
  // Messages between machines take longer.
  if (std::ranges::any_of(
          spec.ranks, [&](const kv_peer& rank) { return rank.node != spec.ranks.front().node; })) {
    hardware += ", on several nodes";
  }
  return {spec.source.folder.string(), std::move(hardware), cpu::default_weight_folder()};
}

} // namespace troupe::engine
