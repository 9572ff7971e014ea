#include "engine/cuda/cuda_executor.hpp"

#include <algorithm>
#include <optional>

#include <fmt/core.h>

#include "engine/cuda/driver/status.hpp"
#include "engine/cuda/forward/model_runner.hpp"
#include "engine/cuda/self_check.hpp"
#include "engine/device/pool_size.hpp"
#include "engine/model/digest.hpp"

namespace troupe::engine::cuda {
namespace {

/// Raise it with any change to a kernel's results, or to the layout of a KV block.
constexpr int cuda_numerics_version = 1;
/// Enough for the products to be bound by arithmetic.
constexpr std::uint32_t gpu_step_tokens = 2048;
constexpr std::uint32_t scratch_block_count = 16;
/// With the one for probes.
constexpr std::uint32_t other_blocks = scratch_block_count + 1;
/// For what the driver takes by itself: the context, code, graphs and cuBLAS.
constexpr std::uint64_t driver_bytes = 768 << 20;
/// Of those, what has yet to be taken once the self-check has run.
constexpr std::uint64_t later_driver_bytes = 256 << 20;

class cuda_executor final : public executor {
public:
  cuda_executor(const replica_spec& spec, int gpu_index) : device_(gpu_index) {
    const checkpoint source = open_checkpoint(spec.source);
    runner_settings settings{spec.quantize, gpu_step_tokens, 0, spec.grant.threads};
    const runner_bytes bytes = model_runner::measure(device_, source, settings);
    pool_size size = size_pool(
        spec, {.weight_bytes = bytes.weights,
               .block_bytes = bytes.each_block,
               .max_context = source.shape.max_context,
               .working_bytes = driver_bytes + bytes.buffers + (other_blocks * bytes.each_block),
               .fills_grant = true});
    check_against_cpu(device_, source.shape, spec.quantize);
    const auto context_blocks = (size.max_context + block_tokens - 1) / block_tokens;
    size.blocks = blocks_that_fit(bytes, spec.kv_blocks.value_or(context_blocks), size.blocks);
    settings.blocks = size.blocks + other_blocks;
    digest weights = digest_of(source.shape);
    runner_.emplace(device_, source, settings,
                    [&, place = 0U](auto piece) mutable { weights += digest_of(piece, ++place); });
    facts_ = {.numerics_id = fmt::format("cuda{}-sm_{}-{}", cuda_numerics_version,
                                         device_.facts().architecture,
                                         spec.quantize == quantization::int8 ? "int8" : "bf16"),
              .vocabulary_size = source.shape.vocabulary_size,
              .max_context = size.max_context,
              .kv_blocks = size.blocks,
              .kv_block_bytes = bytes.each_block,
              .weight_bytes = bytes.weights,
              .threads = 1,
              .weights_id = to_string(weights),
              .step_tokens = gpu_step_tokens};
  }

  ~cuda_executor() override {
    check_release(cudaSetDevice(device_.facts().index), "choosing a GPU");
  }

  [[nodiscard]] const replica_facts& facts() const override { return facts_; }
  [[nodiscard]] std::uint32_t step_tokens() const override { return facts_.step_tokens; }

  [[nodiscard]] pool_memory pool() override {
    return {runner_->pool(), facts_.kv_block_bytes, facts_.kv_blocks, device_.facts().index};
  }

  std::vector<scored_token> run(const step_batch& batch) override { return runner_->run(batch); }

  [[nodiscard]] std::vector<block_id> scratch_blocks() const override {
    std::vector<block_id> blocks;
    for (std::uint32_t index = 1; index <= scratch_block_count; ++index) {
      blocks.push_back(block_id{facts_.kv_blocks + index});
    }
    return blocks;
  }

  void populate(block_id block) override {
    const std::size_t bytes = facts_.kv_block_bytes;
    device_.make_current();
    device_.clear(row_of(runner_->pool(), static_cast<std::size_t>(block), bytes), bytes);
    device_.finish();
  }

  /// A GPU gives memory back only as it was taken, so the pool stays whole.
  void discard(std::span<const block_id> /*blocks*/) override {}

private:
  /// The driver, or another program, may have taken more than the grant allows for.
  [[nodiscard]] std::uint32_t blocks_that_fit(const runner_bytes& bytes, std::uint32_t least,
                                              std::uint32_t most) const {
    const std::uint64_t needed = bytes.weights + bytes.buffers + later_driver_bytes +
                                 ((least + other_blocks) * bytes.each_block);
    const std::uint64_t free = device_.free_bytes();
    if (free < needed) {
      throw model_error(fmt::format(
          "the replica needs {} MiB of GPU {} ({}), but only {} MiB are free; see nvidia-smi for "
          "what has the rest, or lower --max-context",
          needed >> 20, device_.facts().index, device_.facts().name, free >> 20));
    }
    return std::min<std::uint64_t>(most, least + ((free - needed) / bytes.each_block));
  }

  gpu device_;
  std::optional<model_runner> runner_;
  replica_facts facts_;
};

} // namespace

std::unique_ptr<executor> load_cuda_executor(const replica_spec& spec, int gpu_index) {
  return std::make_unique<cuda_executor>(spec, gpu_index);
}

} // namespace troupe::engine::cuda
