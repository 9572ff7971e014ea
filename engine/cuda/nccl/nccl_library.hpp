#pragma once

#include <array>
#include <cstddef>

#include <cuda_runtime_api.h>

// The little of NCCL's binary interface that we use. It is no part of the toolkit, so building
// takes none of its files.

namespace troupe::engine::cuda {

using nccl_comm = struct opaque_communicator*;

enum class nccl_status : int {
  success = 0,
  cuda_error = 1,
  invalid_argument = 4,
  invalid_usage = 5,
  in_progress = 7,
};

enum class nccl_type : int { bytes = 1, floats = 7 };
enum class nccl_operation : int { sum = 0 };

struct nccl_id {
  std::array<char, 128> bytes;
};

/// As release 2.14 has it, the first that need not block. Later ones fill in what they have added.
struct nccl_config {
  std::size_t size = sizeof(nccl_config);
  unsigned magic = 0xcafebeef;
  unsigned version = 21400;
  int blocking = 0;
};

struct nccl_library {
  nccl_status (*get_unique_id)(nccl_id*);
  nccl_status (*init_rank_config)(nccl_comm*, int ranks, nccl_id, int rank, nccl_config*);
  nccl_status (*get_async_error)(nccl_comm, nccl_status*);
  nccl_status (*abort)(nccl_comm);
  nccl_status (*all_reduce)(const void*, void*, std::size_t, nccl_type, nccl_operation, nccl_comm,
                            cudaStream_t);
  nccl_status (*send)(const void*, std::size_t, nccl_type, int peer, nccl_comm, cudaStream_t);
  nccl_status (*receive)(void*, std::size_t, nccl_type, int peer, nccl_comm, cudaStream_t);
  const char* (*error_text)(nccl_status);
  /// As in 22700 for 2.27.0.
  nccl_status (*get_version)(int*);
};

/// NCCL is loaded at its first use. Throws `model_error`.
const nccl_library& load_nccl();

} // namespace troupe::engine::cuda
