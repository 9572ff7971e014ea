#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "engine/model/families/family.hpp"
#include "engine/model/families/llama_layout.hpp"
#include "engine/model/families/sliding_windows.hpp"

namespace troupe::engine {
namespace {

std::optional<std::uint32_t> qwen_window_of(const settings& config) {
  return config.flag("use_sliding_window").value_or(false) ? read_sliding_window(config)
                                                           : std::nullopt;
}

void place_qwen_windows(const settings& config, architecture& shape) {
  const auto window = qwen_window_of(config);
  if (window && !config.is_set("layer_types")) {
    config.refuse_if_null({"max_window_layers"});
  }
  place_windows(config, window,
                config.whole("max_window_layers", 0, size_limit::layers).value_or(28), shape);
}

void place_experts(const settings& config, architecture& shape) {
  const std::uint32_t experts =
      config
          .whole(config.mentions("num_experts") ? "num_experts" : "num_local_experts", 0,
                 size_limit::experts)
          .value_or(128);
  if (experts == 0) {
    return;
  }
  config.refuse_if_null({"num_experts_per_tok", "norm_topk_prob"});
  const expert_routing routing{
      .experts = experts,
      .active = config.whole("num_experts_per_tok", 1, size_limit::experts).value_or(8),
      .normalize = config.flag("norm_topk_prob").value_or(false)};
  if (routing.active > experts) {
    config.refuse("num_experts_per_tok", fmt::format("a layer has only {} experts", experts));
  }
  const std::uint32_t size =
      config.whole("moe_intermediate_size", 1, size_limit::width).value_or(768);
  const std::uint32_t step = config.whole("decoder_sparse_step", 1, size_limit::layers).value_or(1);
  const std::vector<std::uint64_t> dense_layers = config.indices("mlp_only_layers");
  for (std::size_t index = step - 1; index < shape.layers.size(); index += step) {
    if (std::ranges::count(dense_layers, index) == 0) {
      shape.layers[index].feed_forward_size = size;
      shape.layers[index].routing = routing;
    }
  }
}

llama_extras qwen3_extras(const settings& config) {
  const bool with_bias = config.flag("attention_bias").value_or(false);
  return {.query_key_value_bias = with_bias,
          .attention_output_bias = with_bias,
          .query_key_norms = true};
}

} // namespace

checkpoint open_llama(const settings& config, const model_source& source) {
  return open_llama_within(config, source, {});
}

checkpoint open_llama_within(const settings& config, const model_source& source,
                             const llama_place& place) {
  architecture shape = read_llama_shape(
      config, {.vocabulary_size = 32'000, .max_context = 2048, .feed_forward_size = 11'008});
  if (config.is_set("sliding_window") && read_sliding_window(config) < shape.max_context) {
    config.refuse("sliding_window", "Llama has none; set it to null, or model_type to mistral");
  }
  place_windows(config, std::nullopt, 0, shape);
  const bool attention_bias = config.flag("attention_bias").value_or(false);
  return read_llama_weights(config, source, std::move(shape),
                            {.query_key_value_bias = attention_bias,
                             .attention_output_bias = attention_bias,
                             .feed_forward_bias = config.flag("mlp_bias").value_or(false)},
                            place);
}

checkpoint open_mistral(const settings& config, const model_source& source) {
  architecture shape = read_llama_shape(config, {.vocabulary_size = 32'000,
                                                 .max_context = 131'072,
                                                 .feed_forward_size = 14'336,
                                                 .kv_heads = 8});
  place_windows(config, read_sliding_window(config), 0, shape);
  return read_llama_weights(config, source, std::move(shape), {});
}

checkpoint open_qwen2(const settings& config, const model_source& source) {
  architecture shape = read_llama_shape(config, {.vocabulary_size = 151'936,
                                                 .max_context = 32'768,
                                                 .feed_forward_size = 22'016,
                                                 .kv_heads = 32});
  place_qwen_windows(config, shape);
  return read_llama_weights(config, source, std::move(shape), {.query_key_value_bias = true});
}

checkpoint open_qwen3(const settings& config, const model_source& source) {
  architecture shape = read_llama_shape(config, {.vocabulary_size = 151'936,
                                                 .max_context = 32'768,
                                                 .feed_forward_size = 22'016,
                                                 .kv_heads = 32,
                                                 .head_size = 128});
  place_qwen_windows(config, shape);
  return read_llama_weights(config, source, std::move(shape), qwen3_extras(config));
}

checkpoint open_qwen3_moe(const settings& config, const model_source& source) {
  architecture shape = read_llama_shape(config, {.vocabulary_size = 151'936,
                                                 .max_context = 32'768,
                                                 .hidden_size = 2048,
                                                 .feed_forward_size = 6144,
                                                 .layers = 24,
                                                 .kv_heads = 4});
  const auto window = qwen_window_of(config);
  if (window && std::ranges::count(config.texts("layer_types"), "full_attention") > 0) {
    config.refuse("layer_types", "in this family the sliding window applies to every layer");
  }
  place_windows(config, window, 0, shape);
  place_experts(config, shape);
  return read_llama_weights(config, source, std::move(shape), qwen3_extras(config));
}

} // namespace troupe::engine
