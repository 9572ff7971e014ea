#include "engine/cuda/cuda_executor.hpp"

#include <algorithm>
#include <optional>

#include <fmt/core.h>

#include "engine/cpu/weights/weights_id.hpp"
#include "engine/cuda/driver/status.hpp"
#include "engine/cuda/forward/model_runner.hpp"
#include "engine/cuda/pool/gpu_blocks.hpp"
#include "engine/cuda/self_check.hpp"
#include "engine/device/pool_size.hpp"
#include "engine/model/model_share.hpp"
#include "engine/ranks/collectives.hpp"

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
/// For NCCL's buffers, if it has other ranks.
constexpr std::uint64_t nccl_bytes = 512 << 20;
/// One rank's disk may be much slower than another's.
constexpr std::chrono::minutes load_patience{30};
constexpr std::chrono::minutes step_patience{1};

class cuda_executor final : public executor {
public:
  cuda_executor(const replica_spec& spec, rank_group& group)
      : device_(find_gpu(spec.grant.gpus.at(0).uuid)), is_follower_(group.self.is_follower()) {
    const checkpoint whole = open_checkpoint(spec.source);
    const checkpoint source = share_of(whole, group.self);
    runner_settings settings{spec.quantize, gpu_step_tokens, 0, spec.grant.threads};
    const runner_bytes bytes = model_runner::measure(device_, source, settings);
    const pool_size size = agree_on_pool(group, size_own_pool(spec, source.shape, bytes));
    settings.blocks = size.blocks + other_blocks;
    if (group.self.count > 1) {
      settings.sum = join_ranks(group);
    }
    runner_.emplace(device_, source, settings);
    blocks_.emplace(device_, *runner_, bytes.each_block);
    cpu::thread_pool threads(spec.grant.threads);
    facts_ = {.numerics_id = fmt::format("cuda{}-sm_{}-{}", cuda_numerics_version,
                                         device_.facts().architecture,
                                         spec.quantize == quantization::int8 ? "int8" : "bf16"),
              .vocabulary_size = source.shape.vocabulary_size,
              .max_context = size.max_context,
              .kv_blocks = size.blocks,
              .kv_block_bytes = bytes.each_block,
              .weight_bytes = bytes.weights,
              .threads = 1,
              .weights_id = cpu::read_weights_id(whole, group, threads),
              .step_tokens = gpu_step_tokens,
              .picture_row_bytes = source.shape.picture_row_bytes()};
    agree_on_facts(group, facts_);
    if (ranks_) {
      ranks_->set_patience(step_patience);
    }
  }

  ~cuda_executor() override {
    check_release(cudaSetDevice(device_.facts().index), "choosing a GPU");
  }

  [[nodiscard]] const replica_facts& facts() const override { return facts_; }
  [[nodiscard]] std::uint32_t step_tokens() const override { return facts_.step_tokens; }

  [[nodiscard]] pool_memory pool() override {
    return {runner_->pool(), facts_.kv_block_bytes, facts_.kv_blocks, device_.facts().index,
            &*blocks_};
  }

  std::vector<scored_token> run(const step_batch& batch) override {
    begin_work();
    if (!is_follower_) {
      return runner_->run(batch);
    }
    layers_only_.segments = batch.segments;
    return runner_->run(layers_only_);
  }

  [[nodiscard]] std::vector<block_id> scratch_blocks() const override {
    std::vector<block_id> blocks;
    for (std::uint32_t index = 1; index <= scratch_block_count; ++index) {
      blocks.push_back(block_id{facts_.kv_blocks + index});
    }
    return blocks;
  }

  void populate(block_id block) override {
    const std::size_t bytes = facts_.kv_block_bytes;
    begin_work();
    device_.clear(row_of(runner_->pool(), static_cast<std::size_t>(block), bytes), bytes);
    device_.finish();
  }

  /// A GPU gives memory back only as it was taken, so the pool stays whole.
  void discard(std::span<const block_id> /*blocks*/) override {}

private:
  void begin_work() const {
    device_.make_current();
    if (ranks_) {
      ranks_->note_start();
    }
  }

  [[nodiscard]] pool_size size_own_pool(replica_spec spec, const architecture& shape,
                                        const runner_bytes& bytes) const {
    const std::uint64_t for_ranks = spec.ranks.empty() ? 0 : nccl_bytes;
    spec.grant.memory_bytes = spec.grant.gpus.front().memory_bytes;
    pool_size size = size_pool(spec, {.weight_bytes = bytes.weights,
                                      .block_bytes = bytes.each_block,
                                      .max_context = shape.max_context,
                                      .working_bytes = driver_bytes + for_ranks + bytes.buffers +
                                                       (other_blocks * bytes.each_block),
                                      .fills_grant = true});
    check_against_cpu(device_, shape, spec.quantize);
    const auto context_blocks = (size.max_context + block_tokens - 1) / block_tokens;
    size.blocks =
        blocks_that_fit(bytes, for_ranks, spec.kv_blocks.value_or(context_blocks), size.blocks);
    return size;
  }

  rank_sum join_ranks(rank_group& group) {
    const nccl_id id = reduce(group, is_follower_ ? nccl_id{} : new_nccl_id(), [](auto&, auto&) {});
    ranks_ = std::make_unique<communicator>(
        device_.facts().index, id, static_cast<int>(group.self.index),
        static_cast<int>(group.self.count), nccl_limits{load_patience});
    ranks_->settle();
    device_.watch_with([this] { static_cast<void>(ranks_->is_settled()); });
    return [this](std::span<float> values) {
      ranks_->sum(values, device_.stream());
      ranks_->settle();
    };
  }

  /// The driver, or another program, may have taken more than the grant allows for.
  [[nodiscard]] std::uint32_t blocks_that_fit(const runner_bytes& bytes, std::uint64_t for_ranks,
                                              std::uint32_t least, std::uint32_t most) const {
    const std::uint64_t needed = bytes.weights + bytes.buffers + later_driver_bytes + for_ranks +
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
  bool is_follower_;
  /// Null without other ranks. It outlives the graphs that hold its work.
  std::unique_ptr<communicator> ranks_;
  std::optional<model_runner> runner_;
  std::optional<gpu_blocks> blocks_;
  step_batch layers_only_;
  replica_facts facts_;
};

} // namespace

bool has_engine() {
  return true;
}

std::unique_ptr<executor> load_cuda_executor(const replica_spec& spec, rank_group* group) {
  rank_group alone;
  return std::make_unique<cuda_executor>(spec, group != nullptr ? *group : alone);
}

} // namespace troupe::engine::cuda
