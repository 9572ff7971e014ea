#include "engine/cpu/cpu_executor.hpp"
#include "engine/cpu/weights/weight_cache.hpp"
#include "engine/llm/llm_engine.hpp"
#include "engine/machine/machine.hpp"

namespace troupe::engine {

std::unique_ptr<executor> load_executor(const replica_spec& spec) {
  return cpu::load_cpu_executor(spec);
}

calibration_site calibration_site_for(const replica_spec& spec) {
  return {spec.source.folder.string(), cpu_model(), cpu::default_weight_folder()};
}

} // namespace troupe::engine
