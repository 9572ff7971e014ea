#include "engine/cuda/driver/allocations.hpp"

#include "engine/cuda/driver/status.hpp"

namespace troupe::engine::cuda {

void* allocations::take_on_device(std::size_t bytes) {
  constexpr std::size_t page_bytes = 2 << 20;
  const std::size_t unit = bytes > page_bytes / 2 ? page_bytes : 512;
  device_bytes_ += (bytes + unit - 1) / unit * unit;
  if (only_counts_ || bytes == 0) {
    return nullptr;
  }
  void* start = nullptr;
  check(cudaMalloc(&start, bytes), "taking GPU memory");
  owned_.emplace_back(start, [](void* it) { check_release(cudaFree(it), "freeing GPU memory"); });
  return start;
}

void* allocations::take_pinned(std::size_t bytes) {
  if (only_counts_ || bytes == 0) {
    return nullptr;
  }
  void* start = nullptr;
  check(cudaMallocHost(&start, bytes), "pinning memory");
  owned_.emplace_back(start, [](void* it) { check_release(cudaFreeHost(it), "unpinning memory"); });
  return start;
}

} // namespace troupe::engine::cuda
