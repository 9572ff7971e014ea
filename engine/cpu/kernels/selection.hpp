#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/cpu/kernels/kernel_set.hpp"

namespace troupe::engine::cpu {

/// The kernels that this CPU and operating system can run, fastest first.
std::vector<kernel_set> supported_kernels();

/// Multiplies small ragged matrices in both formats. Says how a result differed from the exact one.
std::optional<std::string> self_check(const kernel_set& kernels);

/// The first of `candidates` that passes the self-check, or the one that `wanted` names. Throws
/// `model_error` if there is none.
kernel_set choose_kernels(const std::vector<kernel_set>& candidates,
                          const std::optional<std::string>& wanted);

/// Among the supported ones, and as `TROUPE_CPU_KERNELS` wants.
kernel_set choose_kernels();

} // namespace troupe::engine::cpu
