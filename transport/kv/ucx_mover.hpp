#pragma once

#include "engine/ports/block_mover.hpp"
#include "engine/types/kv_transfer.hpp"

namespace troupe::transport::kv {

/// Movers that use UCX: shared memory, TCP or RDMA. One has no thread, library or socket until its
/// first `expect` or `send`.
engine::mover_factory ucx_movers(engine::transfer_site site);

} // namespace troupe::transport::kv
