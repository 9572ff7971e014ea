#include "engine/cuda/driver/gpu.hpp"

#include <cstdio>
#include <string_view>
#include <thread>
#include <utility>

#include "engine/cuda/driver/status.hpp"
#include "engine/types/gpus.hpp"
#include "engine/types/model_source.hpp"

namespace troupe::engine::cuda {
namespace {

/// What NVIDIA recommends for Hopper. With its own, cuBLAS allocates nothing in a graph.
constexpr std::size_t blas_workspace_bytes = 32 << 20;

void check_blas(cublasStatus_t status, const char* action) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw device_error(std::string("cuBLAS has failed in ") + action + ": " +
                       load_blas().status_text(status));
  }
}

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

int driver_version() {
  int version = 0;
  check(cudaDriverGetVersion(&version), "asking for the driver's version");
  return version;
}

int count_with_driver() {
  const int count = count_gpus();
  if (driver_version() == 0) {
    throw model_error("this machine has no NVIDIA driver; install one, or use the CPU");
  }
  return count;
}

gpu_facts describe_gpu(int index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "describing a GPU");
  std::string uuid = "GPU";
  for (std::size_t place = 0; place < sizeof properties.uuid.bytes; ++place) {
    constexpr std::string_view digits = "0123456789abcdef";
    const auto byte = static_cast<unsigned char>(properties.uuid.bytes[place]);
    uuid += place == 0 || (place >= 4 && place <= 10 && place % 2 == 0) ? "-" : "";
    uuid += {digits[byte / 16], digits[byte % 16]};
  }
  return {index, properties.name, (10 * properties.major) + properties.minor,
          properties.multiProcessorCount, uuid};
}

gpu_facts open_gpu(int index) {
  const int count = count_with_driver();
  if (index < 0 || index >= count) {
    throw model_error("there is no GPU " + std::to_string(index) + ": the driver shows " +
                      std::to_string(count) + "; see nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  gpu_facts facts = describe_gpu(index);
  if (std::cmp_less(facts.architecture, least_gpu_architecture)) {
    throw model_error("GPU " + std::to_string(index) + " (" + facts.name + ") is sm_" +
                      std::to_string(facts.architecture) +
                      ", and bf16 needs sm_80 or later; use another, or the CPU");
  }
  check(cudaSetDevice(index), "opening a GPU");
  return facts;
}

owned<cublasHandle_t> create_blas() {
  cublasHandle_t handle = nullptr;
  check_blas(load_blas().create(&handle), "starting");
  return {handle, [](cublasHandle_t it) {
            if (const cublasStatus_t status = load_blas().destroy(it);
                status != CUBLAS_STATUS_SUCCESS) {
              std::fprintf(stderr, "cuBLAS has failed in ending: %s\n",
                           load_blas().status_text(status));
            }
          }};
}

} // namespace

int count_gpus() {
  const int driver = driver_version();
  int count = 0;
  const cudaError_t status = driver == 0 ? cudaErrorNoDevice : cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    throw model_error("the NVIDIA driver is for CUDA " + version_text(driver) +
                      ", and this build for " + version_text(CUDART_VERSION) +
                      "; update the driver, or build with an older toolkit");
  }
  if (status != cudaSuccess && status != cudaErrorNoDevice) {
    throw model_error(std::string("the NVIDIA driver does not work: ") +
                      cudaGetErrorString(status) + "; see nvidia-smi");
  }
  return status == cudaSuccess ? count : 0;
}

int find_gpu(const std::string& uuid) {
  for (int index = count_with_driver(); index-- > 0;) {
    if (describe_gpu(index).uuid == uuid) {
      return index;
    }
  }
  throw model_error("CUDA does not show the worker its GPU, " + uuid +
                    "; see nvidia-smi, and leave CUDA_VISIBLE_DEVICES out of the endpoint's env");
}

owned<cudaStream_t> create_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return {stream, [](cudaStream_t it) { check_release(cudaStreamDestroy(it), "ending a stream"); }};
}

bool is_done(cudaStream_t stream) {
  const cudaError_t status = cudaStreamQuery(stream);
  if (status != cudaErrorNotReady) {
    check(status, "work on the GPU");
  }
  return status == cudaSuccess;
}

// Setting the stream would take the workspace away again, so that comes first.
gpu::gpu(int index) : facts_(open_gpu(index)), stream_(create_stream()), blas_(create_blas()) {
  check_blas(load_blas().set_stream(blas_.get(), stream()), "taking a stream");
  check_blas(
      load_blas().set_workspace(blas_.get(), memory_.on_device<std::byte>(blas_workspace_bytes),
                                blas_workspace_bytes),
      "taking a workspace");
}

std::size_t gpu::free_bytes() const {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for free memory");
  return free;
}

void gpu::make_current() const {
  check(cudaSetDevice(facts_.index), "choosing a GPU");
}

void gpu::upload(std::span<const std::byte> source, void* target) const {
  check(cudaMemcpyAsync(target, source.data(), source.size(), cudaMemcpyHostToDevice, stream()),
        "copying to the GPU");
}

void gpu::download(const void* source, std::span<std::byte> target) const {
  check(cudaMemcpyAsync(target.data(), source, target.size(), cudaMemcpyDeviceToHost, stream()),
        "copying from the GPU");
}

void gpu::clear(void* target, std::size_t bytes) const {
  check(cudaMemsetAsync(target, 0, bytes, stream()), "clearing GPU memory");
}

// cuBLAS counts by columns, so it sees each of the three transposed.
void gpu::multiply(const device_matrix& weights, const bf16* input, int rows, float* output) const {
  const float one = 1;
  const float zero = 0;
  check_blas(load_blas().gemm(blas_.get(), CUBLAS_OP_T, CUBLAS_OP_N, weights.outputs, rows,
                              weights.inputs, &one, weights.values, CUDA_R_16BF, weights.inputs,
                              input, CUDA_R_16BF, weights.inputs, &zero, output, CUDA_R_32F,
                              weights.outputs, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
             "a product");
}

owned<cudaGraphExec_t> gpu::record(const std::function<void()>& enqueue) const {
  const auto end_capture = [this](const auto& check_status) {
    cudaGraph_t graph = nullptr;
    check_status(cudaStreamEndCapture(stream(), &graph), "recording a graph");
    return owned<cudaGraph_t>(
        graph, [](cudaGraph_t it) { check_release(cudaGraphDestroy(it), "freeing a graph"); });
  };
  check(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeThreadLocal), "beginning a graph");
  try {
    enqueue();
  } catch (...) {
    end_capture(check_release);
    throw;
  }
  const owned<cudaGraph_t> graph = end_capture(check);
  cudaGraphExec_t runnable = nullptr;
  check(cudaGraphInstantiate(&runnable, graph.get(), 0), "preparing a graph");
  owned<cudaGraphExec_t> kept(runnable, [](cudaGraphExec_t it) {
    check_release(cudaGraphExecDestroy(it), "freeing a graph");
  });
  check(cudaGraphUpload(runnable, stream()), "uploading a graph");
  return kept;
}

void gpu::replay(const owned<cudaGraphExec_t>& graph) const {
  check(cudaGraphLaunch(graph.get(), stream()), "launching a graph");
}

void gpu::finish() const {
  if (!watch_) {
    check(cudaStreamSynchronize(stream()), "work on the GPU");
    return;
  }
  while (!is_done(stream())) {
    watch_();
    std::this_thread::yield();
  }
}

} // namespace troupe::engine::cuda
