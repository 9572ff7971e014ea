#include "engine/cpu/cpu_executor.hpp"
#include "engine/llm/llm_engine.hpp"

namespace troupe::engine {

std::unique_ptr<executor> load_executor(const replica_spec& spec) {
  return cpu::load_cpu_executor(spec);
}

} // namespace troupe::engine
