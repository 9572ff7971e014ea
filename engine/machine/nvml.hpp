#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/types/gpus.hpp"

namespace troupe::engine {

/// Asks NVIDIA's driver, through NVML, which is loaded at the first call. It opens no CUDA context,
/// and may block if the driver hangs. `has_engine` is left to the caller.
gpu_inventory read_gpus();

/// Keeps those that `visible`, the value of CUDA_VISIBLE_DEVICES, and a node's `numbers` both
/// allow.
void narrow_gpus(gpu_inventory& all, std::optional<std::string_view> visible,
                 const std::optional<std::vector<std::uint32_t>>& numbers);

} // namespace troupe::engine
