#pragma once

#include <memory>

#include "engine/device/executor.hpp"
#include "engine/ports/rank_channel.hpp"

namespace troupe::engine::cpu {

/// Runs on the fastest kernels that this CPU has, or on those that TROUPE_CPU_KERNELS names. Throws
/// `model_error`. With a `group`, which must outlive it, all ranks load and run together.
std::unique_ptr<executor> load_cpu_executor(const replica_spec& spec, rank_group* group = nullptr);

} // namespace troupe::engine::cpu
