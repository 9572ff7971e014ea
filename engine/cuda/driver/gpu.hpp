#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <type_traits>

#include "engine/cuda/driver/allocations.hpp"
#include "engine/cuda/driver/blas_library.hpp"
#include "engine/cuda/kernels/matmul.hpp"

namespace troupe::engine::cuda {

template <class Handle>
using owned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

struct gpu_facts {
  int index = 0;
  std::string name;
  /// As in 90 for sm_90.
  int architecture = 0;
  int multiprocessors = 0;
  /// As NVML writes it.
  std::string uuid;
};

/// 0 without a driver. Throws `model_error` if there is one that does not work.
int count_gpus();

/// CUDA's index for it, which need not be NVML's. Throws `model_error`.
int find_gpu(const std::string& uuid);

/// On the current GPU. It never waits for the default stream.
owned<cudaStream_t> create_stream();

/// Whether all that was queued is done.
bool is_done(cudaStream_t stream);

/// One GPU, with one stream. All work is queued there in order, and none is sure to be done before
/// `finish`. Calls throw `device_error`.
class gpu {
public:
  /// Throws `model_error`, with the way out, if there is no such GPU or it cannot run our kernels.
  explicit gpu(int index);

  [[nodiscard]] const gpu_facts& facts() const { return facts_; }
  [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }
  [[nodiscard]] std::size_t free_bytes() const;

  /// Each thread has a current GPU of its own, so it has to call this before all else.
  void make_current() const;

  /// The host's side must be pinned, and be left alone until `finish`.
  void upload(std::span<const std::byte> source, void* target) const;
  void download(const void* source, std::span<std::byte> target) const;
  void clear(void* target, std::size_t bytes) const;

  /// output[rows][outputs] = input[rows][inputs] times the transposed `weights`, which are bf16.
  void multiply(const device_matrix& weights, const bf16* input, int rows, float* output) const;

  /// Keeps what `enqueue` queues, without running it.
  [[nodiscard]] owned<cudaGraphExec_t> record(const std::function<void()>& enqueue) const;
  void replay(const owned<cudaGraphExec_t>& graph) const;

  void finish() const;
  /// From now on `finish` calls `watch` while it waits, which may throw.
  void watch_with(std::function<void()> watch) { watch_ = std::move(watch); }

private:
  gpu_facts facts_;
  allocations memory_;
  owned<cudaStream_t> stream_;
  owned<cublasHandle_t> blas_;
  std::function<void()> watch_;
};

} // namespace troupe::engine::cuda
