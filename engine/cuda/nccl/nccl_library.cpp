#include "engine/cuda/nccl/nccl_library.hpp"

#include "engine/cuda/driver/shared_library.hpp"

namespace troupe::engine::cuda {

const nccl_library& load_nccl() {
  static const nccl_library functions = [] {
    const shared_library library("libnccl.so.2", "several GPUs need NCCL 2.14 or later");
    nccl_library found{};
    library.find(found.get_unique_id, "ncclGetUniqueId");
    library.find(found.init_rank_config, "ncclCommInitRankConfig");
    library.find(found.get_async_error, "ncclCommGetAsyncError");
    library.find(found.abort, "ncclCommAbort");
    library.find(found.all_reduce, "ncclAllReduce");
    library.find(found.send, "ncclSend");
    library.find(found.receive, "ncclRecv");
    library.find(found.error_text, "ncclGetErrorString");
    library.find(found.get_version, "ncclGetVersion");
    return found;
  }();
  return functions;
}

} // namespace troupe::engine::cuda
