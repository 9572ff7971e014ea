#pragma once

#include <cstddef>
#include <functional>

#include "engine/cuda/kernels/launch_shape.hpp"
#include "test/gpu/emulation/emulated_machine.hpp"

// Doubles of the CUDA runtime, cuBLAS and NCCL. Queued work runs only when its stream is waited
// for. The address sanitizer keeps the host out of the GPU's memory, and kernels out of pinned
// memory.

namespace troupe::test::emulation {

/// For tests to set and to read.
struct emulated_gpu {
  /// 0: there is none.
  int driver_version = CUDART_VERSION;
  int count = gpu_count();
  int architecture = 90;
  std::size_t memory_bytes = gpu_memory_bytes();
  /// What all work on it ends in from now on.
  cudaError_t fault = cudaSuccess;
  /// Multiplies each result of cuBLAS.
  float product_error = 1;
  bool nccl_hangs_in_abort = false;

  std::size_t bytes_in_use = 0;
  std::size_t allocations = 0;
  std::size_t waits = 0;
  std::size_t kernel_launches = 0;
  std::size_t graph_launches = 0;
};

inline emulated_gpu the_gpu;

void launch_kernel(const engine::cuda::launch_shape& shape, std::function<void()> thread,
                   cudaStream_t stream);

/// For the doubles of cuBLAS and NCCL.
int current_gpu();
/// `attempt` holds up its stream, and is called again, until it returns true.
void enqueue_waiting(cudaStream_t stream, std::function<bool()> attempt);
void enqueue_on_gpu(cudaStream_t stream, std::function<void()> work);
bool is_capturing(cudaStream_t stream);
bool is_gpu_memory(const void* start, std::size_t bytes);

} // namespace troupe::test::emulation
