#pragma once

#include <memory>

#include "engine/device/executor.hpp"

namespace troupe::engine::cpu {

/// Runs on the fastest kernels that this CPU has, or on those that TROUPE_CPU_KERNELS names. Throws
/// `model_error`.
std::unique_ptr<executor> load_cpu_executor(const replica_spec& spec);

} // namespace troupe::engine::cpu
