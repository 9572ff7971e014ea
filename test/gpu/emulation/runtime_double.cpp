#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <numeric>
#include <optional>
#include <string>
#include <utility>

#include "engine/cuda/driver/status.hpp"
#include "test/gpu/emulation/emulated_gpu.hpp"
#include "test/gpu/emulation/fair_mutex.hpp"
#include "test/gpu/emulation/grid.hpp"

// Only the compiler that sanitizes has the header of these, and the linter is another.
extern "C" void __asan_poison_memory_region(const volatile void* start, std::size_t bytes);
extern "C" void __asan_unpoison_memory_region(const volatile void* start, std::size_t bytes);
extern "C" int __asan_address_is_poisoned(const volatile void* address);

/// Each returns false while it waits for a peer.
using work_list = std::deque<std::function<bool()>>;

struct CUgraph_st {
  work_list work;
};

struct CUgraphExec_st {
  work_list work;
};

struct CUstream_st {
  int gpu = 0;
  work_list queued;
  std::size_t finished = 0;
  CUgraph_st* capture = nullptr;
};

struct CUevent_st {
  cudaStream_t stream = nullptr;
  std::size_t after = 0;
};

namespace troupe::test::emulation {
namespace {

struct region {
  std::size_t bytes = 0;
  int gpu = 0;
  /// The last that its thread had made.
  cudaStream_t stream = nullptr;
};

using regions = std::map<std::byte*, region, std::less<>>;
using turn = std::scoped_lock<fair_mutex>;

/// Guards all of the emulation.
fair_mutex one_thread;
regions gpu_regions;
regions pinned_regions;
thread_local int captures = 0;
thread_local std::optional<int> chosen_gpu;
thread_local cudaStream_t last_stream = nullptr;

void require(bool holds, std::string_view rule) {
  if (!holds) {
    report_misuse(rule);
  }
}

/// Null unless all those bytes lie in one.
const region* region_of(const regions& all, const void* start, std::size_t bytes) {
  const auto* first = static_cast<const std::byte*>(start);
  const auto after = all.upper_bound(first);
  const bool is_inside = after != all.begin() &&
                         first + bytes <= std::prev(after)->first + std::prev(after)->second.bytes;
  return is_inside ? &std::prev(after)->second : nullptr;
}

template <class Filter>
void set_reachable(const regions& all, bool is_reachable, const Filter& applies) {
  for (const auto& [start, place] : all) {
    if (applies(place)) {
      (is_reachable ? __asan_unpoison_memory_region : __asan_poison_memory_region)(start,
                                                                                   place.bytes);
    }
  }
}

enum class pinned_memory : bool { is_guarded, is_in_use };

/// Until the stream has finished so much work since it was made, or has to wait for a peer.
cudaError_t run_until(cudaStream_t stream, std::size_t finished, pinned_memory pinned) {
  const turn lock(one_thread);
  if (is_capturing(stream)) {
    return cudaErrorStreamCaptureUnsupported;
  }
  if (the_gpu.fault != cudaSuccess || has_fault("faulty", stream->gpu)) {
    return the_gpu.fault != cudaSuccess ? the_gpu.fault : cudaErrorIllegalAddress;
  }
  const auto is_own = [&](const region& place) { return place.gpu == stream->gpu; };
  const auto is_guarded = [&](const region& place) {
    return place.stream == stream && pinned == pinned_memory::is_guarded;
  };
  const auto set_running = [&](bool is_running) {
    set_reachable(gpu_regions, is_running, is_own);
    set_reachable(pinned_regions, !is_running, is_guarded);
  };
  set_running(true);
  while (stream->finished < finished && stream->queued.front()()) {
    stream->queued.pop_front();
    ++stream->finished;
    // A step takes seconds here, and a real one would not hold up a transfer's stream.
    if (one_thread.is_wanted()) {
      set_running(false);
      one_thread.give_way();
      set_running(true);
    }
  }
  set_running(false);
  return stream->finished < finished ? cudaErrorNotReady : cudaSuccess;
}

/// The driver promises this alignment, and nothing of the contents.
std::byte* allocate(regions& all, std::size_t bytes) {
  require(captures == 0, "memory is allocated while a graph is recorded");
  const turn lock(one_thread);
  auto* start = static_cast<std::byte*>(::operator new(bytes, std::align_val_t{256}));
  std::memset(start, 0xff, bytes);
  all.emplace(start, region{bytes, current_gpu(), last_stream});
  ++the_gpu.allocations;
  return start;
}

std::size_t release(regions& all, void* start) {
  const turn lock(one_thread);
  const auto found = all.extract(static_cast<std::byte*>(start));
  require(!found.empty(), "memory is freed that is not of that kind");
  ::operator delete(start, std::align_val_t{256});
  return found.mapped().bytes;
}

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  enqueue_waiting(stream, [run = std::move(work)] {
    run();
    return true;
  });
  return cudaSuccess;
}

} // namespace

int current_gpu() {
  require(chosen_gpu.has_value(), "a thread uses a GPU before it has chosen one");
  return chosen_gpu.value_or(0);
}

void enqueue_waiting(cudaStream_t stream, std::function<bool()> attempt) {
  const turn lock(one_thread);
  require(stream != nullptr, "work goes to the default stream");
  require(stream->gpu == current_gpu(), "work goes to a stream of another GPU");
  (stream->capture != nullptr ? stream->capture->work : stream->queued)
      .push_back(std::move(attempt));
}

void enqueue_on_gpu(cudaStream_t stream, std::function<void()> work) {
  enqueue(stream, std::move(work));
}

bool is_capturing(cudaStream_t stream) {
  return stream->capture != nullptr;
}

bool is_gpu_memory(const void* start, std::size_t bytes) {
  const turn lock(one_thread);
  const region* place = region_of(gpu_regions, start, bytes);
  return place != nullptr && place->gpu == current_gpu();
}

void launch_kernel(const engine::cuda::launch_shape& shape, std::function<void()> thread,
                   cudaStream_t stream) {
  const dim3 grid = shape.blocks;
  const bool is_valid = grid.x > 0 && grid.x < 1U << 31 && grid.y > 0 && grid.y < 1U << 16 &&
                        grid.z > 0 && grid.z < 1U << 16 && shape.threads > 0 &&
                        shape.threads <= 1024 && shape.shared_bytes <= 48 << 10;
  engine::cuda::check(is_valid ? cudaSuccess : cudaErrorInvalidConfiguration, "launching a kernel");
  const turn lock(one_thread);
  ++the_gpu.kernel_launches;
  enqueue(stream, [shape, body = std::move(thread)] { run_grid(shape, body); });
}

} // namespace troupe::test::emulation

using namespace troupe::test::emulation; // NOLINT(google-build-using-namespace)

const char* cudaGetErrorString(cudaError_t error) {
  thread_local std::string text;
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
  chosen_gpu = index >= 0 && index < the_gpu.count ? std::optional(index) : std::nullopt;
  return chosen_gpu ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int index) {
  *properties = {.name = "emulated"};
  std::iota(std::begin(properties->uuid.bytes), std::end(properties->uuid.bytes), 0);
  properties->uuid.bytes[0] = static_cast<char>(0xa0 + index);
  properties->major = the_gpu.architecture / 10;
  properties->minor = the_gpu.architecture % 10;
  properties->multiProcessorCount = 2;
  return index >= 0 && index < the_gpu.count ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  const turn lock(one_thread);
  *total = the_gpu.memory_bytes;
  *free = the_gpu.memory_bytes - the_gpu.bytes_in_use;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** start, std::size_t bytes) {
  const turn lock(one_thread);
  if (the_gpu.bytes_in_use + bytes > the_gpu.memory_bytes) {
    return cudaErrorMemoryAllocation;
  }
  the_gpu.bytes_in_use += bytes;
  *start = allocate(gpu_regions, bytes);
  __asan_poison_memory_region(*start, bytes);
  return cudaSuccess;
}

cudaError_t cudaFree(void* start) {
  const turn lock(one_thread);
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
  *stream = last_stream = new CUstream_st{current_gpu()};
  return flags <= cudaStreamNonBlocking ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  const turn lock(one_thread);
  return run_until(stream, stream->finished + stream->queued.size(), pinned_memory::is_guarded);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const turn lock(one_thread);
  ++the_gpu.waits;
  const cudaError_t status = cudaStreamQuery(stream);
  require(status != cudaErrorNotReady,
          "a stream with NCCL's work is waited for without a deadline");
  return status;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = new CUevent_st;
  return flags == cudaEventDisableTiming ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const turn lock(one_thread);
  *event = {stream, stream->finished + stream->queued.size()};
  return is_capturing(stream) ? cudaErrorCapturedEvent : cudaSuccess;
}

// The stream's own thread may be filling pinned memory for its next copies meanwhile.
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const turn lock(one_thread);
  return event->stream == nullptr
             ? cudaSuccess
             : run_until(event->stream, event->after, pinned_memory::is_in_use);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

// CUDA takes pageable memory too, but may then wait for the stream.
cudaError_t cudaMemcpyAsync(void* target, const void* source, std::size_t bytes,
                            cudaMemcpyKind kind, cudaStream_t stream) {
  const turn lock(one_thread);
  if (kind == cudaMemcpyDeviceToDevice) {
    require(is_gpu_memory(target, bytes) && is_gpu_memory(source, bytes),
            "a copy leaves the GPU's memory");
    return enqueue(stream, [=] { std::memcpy(target, source, bytes); });
  }
  const bool is_upload = kind == cudaMemcpyHostToDevice;
  const void* on_host = is_upload ? source : target;
  require(is_upload || kind == cudaMemcpyDeviceToHost, "a copy is of a kind that is not emulated");
  require(is_gpu_memory(is_upload ? target : source, bytes), "a copy leaves the GPU's memory");
  require(region_of(pinned_regions, on_host, bytes) != nullptr, "a copy is not pinned");
  return enqueue(stream, [=] {
    require(region_of(pinned_regions, on_host, bytes) != nullptr,
            "memory is unpinned before its copy is done");
    const bool was_guarded = __asan_address_is_poisoned(on_host) != 0;
    __asan_unpoison_memory_region(on_host, bytes);
    std::memcpy(target, source, bytes);
    if (was_guarded) {
      __asan_poison_memory_region(on_host, bytes);
    }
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
  const turn lock(one_thread);
  ++the_gpu.graph_launches;
  for (const std::function<bool()>& work : runnable->work) {
    enqueue_waiting(stream, work);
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
