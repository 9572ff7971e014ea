#include "engine/cpu/cpu_executor.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "engine/cpu/forward/forward_pass.hpp"
#include "engine/cpu/kernels/selection.hpp"
#include "engine/cpu/weights/weight_cache.hpp"
#include "engine/cpu/weights/weights_id.hpp"
#include "engine/cpu/weights/weights_name.hpp"
#include "engine/device/pool_size.hpp"
#include "engine/model/model_share.hpp"
#include "engine/ranks/collectives.hpp"
#include "engine/sampling/sampler.hpp"
#include "engine/types/invariant.hpp"

namespace troupe::engine::cpu {
namespace {

/// Bounds the memory for logits, which is a vocabulary of floats for each row.
constexpr std::size_t max_logit_rows = 48;

std::string_view name_of(quantization format) {
  return format == quantization::int8 ? "int8" : "bf16";
}

weight_key key_of(const replica_spec& spec, const checkpoint& source) {
  const auto [rank, ranks] = spec.rank();
  const std::string share = ranks > 1 ? fmt::format(".{}of{}", rank, ranks) : "";
  return {weights_name(spec.source), std::string(name_of(spec.quantize)) + share,
          fmt::format("{}.v{}", source.fingerprint, numerics_version)};
}

/// The weights that one token is multiplied by, in all layers.
std::size_t active_weights(const packed_model& model) {
  const auto weights_in = [](const packed_matrix& matrix) {
    return matrix.panels * panel_columns * matrix.groups * group_size;
  };
  std::size_t total = 0;
  for (std::size_t index = 0; index < model.layers.size(); ++index) {
    const packed_layer& layer = model.layers[index];
    const std::optional<expert_routing>& routing = model.shape.layers[index].routing;
    const packed_feed_forward& block = layer.feed_forward.front();
    total += weights_in(layer.projection) + weights_in(layer.attention_output);
    total +=
        (routing ? routing->active : 1) * (weights_in(block.expand) + weights_in(block.contract));
  }
  return total;
}

/// About a fifth of a second's work, but always enough rows to hide the reading of the weights.
std::uint32_t step_tokens_for(const packed_model& model, std::size_t threads) {
  constexpr std::size_t products_per_thread = 30'000'000'000;
  const std::size_t tokens = products_per_thread * threads / active_weights(model);
  return std::clamp<std::size_t>(round_up(tokens, block_tokens), 128, 1024);
}

/// They take up memory only during a benchmark, and then hardly more than the pool may.
std::uint32_t scratch_count(const replica_facts& facts) {
  return std::clamp(facts.kv_blocks, 8U, 64U);
}

class cpu_executor final : public executor {
public:
  cpu_executor(const replica_spec& spec, rank_group* group)
      : is_follower_(spec.rank().is_follower()),
        cpu_(choose_kernels(), spec.grant.threads),
        weights_(load_weights(spec, group)),
        pool_(model_, facts_.kv_blocks + 1 + scratch_count(facts_)),
        forward_(model_, pool_, cpu_, group),
        samplers_(cpu_.threads.size()) {}

  [[nodiscard]] const replica_facts& facts() const override { return facts_; }
  [[nodiscard]] std::uint32_t step_tokens() const override { return facts_.step_tokens; }

  [[nodiscard]] pool_memory pool() override {
    return {pool_.bytes(), facts_.kv_block_bytes, facts_.kv_blocks};
  }

  std::vector<scored_token> run(const step_batch& batch) override {
    auto tokens = try_run(batch, [](double /*done*/) { return false; });
    invariant(tokens.has_value(), "only an interruption ends a step early");
    return std::move(*tokens);
  }

  std::optional<std::vector<scored_token>> try_run(const step_batch& batch,
                                                   const interruption& should_stop) override {
    if (!forward_.run(batch, should_stop)) {
      return std::nullopt;
    }
    std::vector<scored_token> tokens(is_follower_ ? 0 : batch.readouts.size());
    const std::size_t parts = divide_up(tokens.size(), max_logit_rows);
    for (std::size_t index = 0; index < parts; ++index) {
      const index_range part = even_part(tokens.size(), parts, index);
      const float_rows logits = forward_.logits(part);
      cpu_.threads.for_each(part.count, [&](std::size_t row, std::size_t thread) {
        tokens[part.first + row] = samplers_[thread].read({logits[row], facts_.vocabulary_size},
                                                          batch.readouts[part.first + row]);
      });
    }
    return tokens;
  }

  [[nodiscard]] std::vector<block_id> scratch_blocks() const override {
    std::vector<block_id> blocks(scratch_count(facts_));
    std::ranges::generate(blocks, [last = facts_.kv_blocks]() mutable { return block_id{++last}; });
    return blocks;
  }

  void populate(block_id block) override { pool_.zero(block); }

  void discard(std::span<const block_id> blocks) override {
    for (const block_id block : blocks) {
      pool_.discard(block);
    }
  }

private:
  /// Sets `model_` and `facts_`. A model that cannot fit is refused before any weight is read.
  mapped_weights load_weights(const replica_spec& spec, rank_group* group) {
    const checkpoint whole = open_checkpoint(spec.source);
    checkpoint source = share_of(whole, spec.rank());
    if (is_follower_) {
      drop_biases_of_sums(source);
    }
    const packing_plan plan = arrange(source, spec.quantize, model_);
    const model_footprint footprint{plan.bytes(), kv_pool::block_bytes(model_),
                                    source.shape.max_context};
    const pool_size own = size_pool(spec, footprint);
    const pool_size size = group != nullptr ? agree_on_pool(*group, own) : own;
    facts_ = {
        .numerics_id =
            fmt::format("cpu{}-{}-{}", numerics_version, cpu_.kernels.name, name_of(spec.quantize)),
        .vocabulary_size = source.shape.vocabulary_size,
        .max_context = size.max_context,
        .kv_blocks = size.blocks,
        .kv_block_bytes = footprint.block_bytes,
        .weight_bytes = footprint.weight_bytes,
        .threads = static_cast<std::uint32_t>(cpu_.threads.size()),
        .picture_row_bytes = source.shape.picture_row_bytes(),
    };
    mapped_weights weights = map_weights(plan, key_of(spec, source), cpu_.threads);
    plan.bind(weights.bytes.data());
    if (group != nullptr) {
      facts_.weights_id = read_weights_id(whole, *group, cpu_.threads);
      agree_on_facts(*group, facts_);
    } else {
      facts_.weights_id = weights_id_of(model_, weights.contents);
    }
    facts_.step_tokens = step_tokens_for(model_, cpu_.threads.size());
    model_.outliers = find_outlier_channels(
        source.final_norm, source.output ? *source.output : source.token_embedding);
    return weights;
  }

  bool is_follower_;
  compute cpu_;
  packed_model model_;
  replica_facts facts_;
  mapped_weights weights_;
  kv_pool pool_;
  forward_pass forward_;
  std::vector<sampler> samplers_;
};

} // namespace

std::unique_ptr<executor> load_cpu_executor(const replica_spec& spec, rank_group* group) {
  return std::make_unique<cpu_executor>(spec, group);
}

} // namespace troupe::engine::cpu
