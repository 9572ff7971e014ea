#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "engine/cuda/forward/device_sampler.hpp"
#include "engine/cuda/forward/forward_pass.hpp"
#include "engine/cuda/forward/step_forecast.hpp"

namespace troupe::engine::cuda {

struct runner_settings {
  quantization format = quantization::none;
  /// The most in one step.
  int step_tokens = 0;
  std::uint32_t blocks = 0;
  /// For encoding the weights.
  std::size_t threads = 1;
  /// All ranks need the same `step_tokens` and `blocks`, so that they record the same graphs.
  rank_sum sum;
};

/// In a GPU's memory.
struct runner_bytes {
  std::size_t weights = 0;
  std::size_t buffers = 0;
  std::size_t each_block = 0;
};

/// A model and its KV pool on one GPU. It takes all its memory when it is made. A step waits for
/// the GPU once, and once more for each further round of its readouts. Calls throw `device_error`.
///
/// While the same sequences keep decoding, the next step is planned during this one, and its layers
/// are started before `run` returns. So the GPU works while the scheduler does.
class model_runner {
public:
  /// Reads no weight and takes no memory. Throws `model_error` as `arrange` does.
  static runner_bytes measure(const gpu& device, const checkpoint& source,
                              const runner_settings& settings);

  /// `device` must outlive it.
  model_runner(const gpu& device, const checkpoint& source, const runner_settings& settings);

  [[nodiscard]] std::byte* pool() const { return reinterpret_cast<std::byte*>(pool_); }

  /// As `executor::run`.
  std::vector<scored_token> run(const step_batch& batch);

  /// Layers that were started ahead write to blocks that may have been freed since. Any thread
  /// whose current GPU is this one may wait for them.
  void await_layers_ahead() const;

private:
  /// Lays all out, and calls no GPU but through `memory`.
  model_runner(const gpu& device, const checkpoint& source, const runner_settings& settings,
               allocations memory);

  void record_graphs(int most_rows);
  void start_layers(step_plan& plan);
  void start_ahead(std::span<const scored_token> tokens);
  void check_bounds(const step_batch& batch) const;

  const gpu& device_;
  std::uint32_t blocks_;
  allocations memory_;
  std::vector<weight_upload> uploads_;
  device_model model_;
  std::size_t weight_bytes_;
  step_plan plan_;
  bool has_other_ranks_;
  step_forecast forecast_;
  /// Its layers have been started, if it has any rows.
  step_plan ahead_;
  forward_pass forward_;
  device_sampler sampler_;
  bf16* pool_ = nullptr;
  owned<cudaEvent_t> ahead_done_{nullptr, nullptr};
  /// By their rows: steps that only decode, which would take longer to launch than to run.
  std::map<int, owned<cudaGraphExec_t>> graphs_;
};

} // namespace troupe::engine::cuda
