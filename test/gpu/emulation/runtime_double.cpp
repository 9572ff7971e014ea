#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "engine/cuda/driver/status.hpp"
#include "test/gpu/emulation/emulated_gpu.hpp"
#include "test/gpu/emulation/grid.hpp"

// Only the compiler that sanitizes has the header of these, and the linter is another.
extern "C" void __asan_poison_memory_region(const volatile void* start, std::size_t bytes);
extern "C" void __asan_unpoison_memory_region(const volatile void* start, std::size_t bytes);

using work_list = std::vector<std::function<void()>>;

struct CUgraph_st {
  work_list work;
};

struct CUgraphExec_st {
  work_list work;
};

struct CUstream_st {
  work_list queued;
  CUgraph_st* capture = nullptr;
};

namespace troupe::test::emulation {
namespace {

using regions = std::map<std::byte*, std::size_t, std::less<>>;

regions gpu_regions;
regions pinned_regions;
int captures = 0;
thread_local bool has_chosen_gpu = false;

void require(bool holds, std::string_view rule) {
  if (!holds) {
    report_misuse(rule);
  }
}

bool lies_in(const regions& all, const void* start, std::size_t bytes) {
  const auto* first = static_cast<const std::byte*>(start);
  const auto after = all.upper_bound(first);
  return after != all.begin() &&
         first + bytes <= std::prev(after)->first + std::prev(after)->second;
}

void set_reachable(const regions& all, bool is_reachable) {
  for (const auto& [start, bytes] : all) {
    (is_reachable ? __asan_unpoison_memory_region : __asan_poison_memory_region)(start, bytes);
  }
}

/// The driver promises this alignment, and nothing of the contents.
std::byte* allocate(regions& all, std::size_t bytes) {
  require(captures == 0, "memory is allocated while a graph is recorded");
  require(has_chosen_gpu, "a thread allocates before it has chosen its GPU");
  auto* start = static_cast<std::byte*>(::operator new(bytes, std::align_val_t{256}));
  std::memset(start, 0xff, bytes);
  all.emplace(start, bytes);
  ++the_gpu.allocations;
  return start;
}

std::size_t release(regions& all, void* start) {
  const auto found = all.extract(static_cast<std::byte*>(start));
  require(!found.empty(), "memory is freed that is not of that kind");
  ::operator delete(start, std::align_val_t{256});
  return found.mapped();
}

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  require(stream != nullptr, "work goes to the default stream");
  require(has_chosen_gpu, "a thread queues work before it has chosen its GPU");
  (stream->capture != nullptr ? stream->capture->work : stream->queued).push_back(std::move(work));
  return cudaSuccess;
}

} // namespace

void enqueue_on_gpu(cudaStream_t stream, std::function<void()> work) {
  enqueue(stream, std::move(work));
}

bool is_capturing(cudaStream_t stream) {
  return stream->capture != nullptr;
}

bool is_gpu_memory(const void* start, std::size_t bytes) {
  return lies_in(gpu_regions, start, bytes);
}

void launch_kernel(const engine::cuda::launch_shape& shape, std::function<void()> thread,
                   cudaStream_t stream) {
  const dim3 grid = shape.blocks;
  const bool is_valid = grid.x > 0 && grid.x < 1U << 31 && grid.y > 0 && grid.y < 1U << 16 &&
                        grid.z > 0 && grid.z < 1U << 16 && shape.threads > 0 &&
                        shape.threads <= 1024 && shape.shared_bytes <= 48 << 10;
  engine::cuda::check(is_valid ? cudaSuccess : cudaErrorInvalidConfiguration, "launching a kernel");
  ++the_gpu.kernel_launches;
  enqueue(stream, [shape, body = std::move(thread)] { run_grid(shape, body); });
}

} // namespace troupe::test::emulation

using namespace troupe::test::emulation; // NOLINT(google-build-using-namespace)

const char* cudaGetErrorString(cudaError_t error) {
  static std::string text;
  text = "emulated error " + std::to_string(error);
  return text.c_str();
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = the_gpu.driver_version;
  return cudaSuccess;
}

// A driver serves every toolkit of its own major version.
cudaError_t cudaGetDeviceCount(int* count) {
  if (the_gpu.driver_version / 1000 < CUDART_VERSION / 1000) {
    return cudaErrorInsufficientDriver;
  }
  *count = the_gpu.count;
  return the_gpu.count > 0 ? the_gpu.fault : cudaErrorNoDevice;
}

cudaError_t cudaSetDevice(int index) {
  has_chosen_gpu = index >= 0 && index < the_gpu.count;
  return has_chosen_gpu ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int index) {
  *properties = {.name = "emulated"};
  properties->major = the_gpu.architecture / 10;
  properties->minor = the_gpu.architecture % 10;
  properties->multiProcessorCount = 2;
  return index >= 0 && index < the_gpu.count ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  *total = the_gpu.memory_bytes;
  *free = the_gpu.memory_bytes - the_gpu.bytes_in_use;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** start, std::size_t bytes) {
  if (the_gpu.bytes_in_use + bytes > the_gpu.memory_bytes) {
    return cudaErrorMemoryAllocation;
  }
  the_gpu.bytes_in_use += bytes;
  *start = allocate(gpu_regions, bytes);
  __asan_poison_memory_region(*start, bytes);
  return cudaSuccess;
}

cudaError_t cudaFree(void* start) {
  the_gpu.bytes_in_use -= release(gpu_regions, start);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** start, std::size_t bytes) {
  *start = allocate(pinned_regions, bytes);
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* start) {
  release(pinned_regions, start);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  *stream = new CUstream_st;
  return flags <= cudaStreamNonBlocking ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (is_capturing(stream)) {
    return cudaErrorStreamCaptureUnsupported;
  }
  ++the_gpu.waits;
  const work_list queued = std::exchange(stream->queued, {});
  if (the_gpu.fault == cudaSuccess) {
    set_reachable(gpu_regions, true);
    set_reachable(pinned_regions, false);
    for (const std::function<void()>& work : queued) {
      work();
    }
    set_reachable(gpu_regions, false);
    set_reachable(pinned_regions, true);
  }
  return the_gpu.fault;
}

// CUDA takes pageable memory too, but may then wait for the stream.
cudaError_t cudaMemcpyAsync(void* target, const void* source, std::size_t bytes,
                            cudaMemcpyKind kind, cudaStream_t stream) {
  const bool is_upload = kind == cudaMemcpyHostToDevice;
  require(is_upload || kind == cudaMemcpyDeviceToHost, "a copy is of a kind that is not emulated");
  require(is_gpu_memory(is_upload ? target : source, bytes), "a copy leaves the GPU's memory");
  require(lies_in(pinned_regions, is_upload ? source : target, bytes), "a copy is not pinned");
  return enqueue(stream, [=] {
    const void* on_host = is_upload ? source : target;
    require(lies_in(pinned_regions, on_host, bytes), "memory is unpinned before its copy is done");
    __asan_unpoison_memory_region(on_host, bytes);
    std::memcpy(target, source, bytes);
    __asan_poison_memory_region(on_host, bytes);
  });
}

cudaError_t cudaMemsetAsync(void* target, int value, std::size_t bytes, cudaStream_t stream) {
  require(is_gpu_memory(target, bytes), "clearing leaves the GPU's memory");
  return enqueue(stream, [=] { std::memset(target, value, bytes); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  if (is_capturing(stream)) {
    return cudaErrorIllegalState;
  }
  stream->capture = new CUgraph_st;
  ++captures;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  if (!is_capturing(stream)) {
    return cudaErrorIllegalState;
  }
  *graph = std::exchange(stream->capture, nullptr);
  --captures;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* runnable, cudaGraph_t graph,
                                 unsigned long long flags) {
  *runnable = new CUgraphExec_st{graph->work};
  return flags == 0 ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaGraphUpload(cudaGraphExec_t runnable, cudaStream_t stream) {
  return runnable != nullptr && !is_capturing(stream) ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t runnable, cudaStream_t stream) {
  ++the_gpu.graph_launches;
  for (const std::function<void()>& work : runnable->work) {
    enqueue(stream, work);
  }
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t runnable) {
  delete runnable;
  return cudaSuccess;
}
