#pragma once

#include <memory>

#include "engine/device/executor.hpp"
#include "engine/ports/rank_channel.hpp"

namespace troupe::engine::cuda {

/// False in a build without a toolkit.
bool has_engine();

/// On the GPU of the grant, whose pool takes all that is left of it. With a `group`, which must
/// outlive it, all ranks load and run together. Throws `model_error`, and `device_error` or
/// `peer_error` as its steps do.
std::unique_ptr<executor> load_cuda_executor(const replica_spec& spec, rank_group* group = nullptr);

} // namespace troupe::engine::cuda
