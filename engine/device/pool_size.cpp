#include "engine/device/pool_size.hpp"

#include <algorithm>
#include <limits>

#include <fmt/core.h>

#include "engine/types/ids.hpp"

namespace troupe::engine {
namespace {

/// A replica that could hold less than this is of no use.
constexpr std::uint32_t least_context = 512;
constexpr std::uint64_t most_blocks = std::numeric_limits<std::uint32_t>::max() / block_tokens;

std::uint64_t mebibytes(std::uint64_t bytes) {
  return (bytes + (1 << 19)) >> 20;
}

} // namespace

pool_size size_pool(const replica_spec& spec, const model_footprint& model) {
  const std::uint32_t context = spec.max_context.value_or(model.max_context);
  if (context > model.max_context) {
    throw model_error(fmt::format("--max-context is {}, but the model's own limit is {} tokens",
                                  context, model.max_context));
  }
  if (spec.max_context && spec.kv_blocks && *spec.kv_blocks < blocks_for(context)) {
    throw model_error(fmt::format("--max-context is {}, but --kv-blocks {} holds {} tokens",
                                  context, *spec.kv_blocks, *spec.kv_blocks * block_tokens));
  }
  const std::uint32_t least_tokens = spec.max_context.value_or(std::min(context, least_context));
  const std::uint64_t least_blocks = spec.kv_blocks.value_or(blocks_for(least_tokens));
  const std::uint64_t granted = spec.grant.memory_bytes;
  const std::uint64_t taken = model.weight_bytes + model.working_bytes;
  const std::uint64_t room = (granted - std::min(granted, taken)) / model.block_bytes;
  if (room < least_blocks) {
    const char* way_out = "use a smaller model or fewer replicas";
    if (room > 0 && (spec.kv_blocks || spec.max_context)) {
      way_out = spec.kv_blocks ? "lower --kv-blocks" : "lower --max-context";
    } else if (spec.quantize == quantization::none) {
      way_out = "use --quantize int8, a smaller model or fewer replicas";
    }
    const std::string to_work =
        model.working_bytes > 0 ? fmt::format(", {} MiB to work in", mebibytes(model.working_bytes))
                                : "";
    throw model_error(fmt::format(
        "the model needs {} MiB for weights{} and {} MiB for {} tokens of KV cache, "
        "but a replica has {} MiB of memory; {}",
        mebibytes(model.weight_bytes), to_work, mebibytes(least_blocks * model.block_bytes),
        least_blocks * block_tokens, mebibytes(granted), way_out));
  }
  const std::uint64_t derived =
      model.fills_grant ? room : std::min(room, std::max(room / 2, blocks_for(context)));
  const auto blocks = static_cast<std::uint32_t>(
      std::min<std::uint64_t>(spec.kv_blocks ? *spec.kv_blocks : derived, most_blocks));
  return {blocks, std::min(context, blocks * block_tokens)};
}

} // namespace troupe::engine
