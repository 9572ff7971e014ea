#include <cmath>

#include <fmt/core.h>

#include "engine/model/families/family.hpp"
#include "engine/model/files/row_readers.hpp"
#include "engine/model/weight_store.hpp"

namespace troupe::engine {
namespace {

architecture read_shape(const settings& config) {
  config.refuse_if_set({"scale_attn_by_inverse_layer_idx", "add_cross_attention", "pruned_heads"},
                       "that is not supported");
  config.refuse_if_null(
      {"activation_function", "layer_norm_epsilon", "n_head", "scale_attn_weights"});
  const std::string activation = config.text("activation_function").value_or("gelu_new");
  if (activation != "gelu_new" && activation != "gelu_pytorch_tanh" && activation != "gelu_fast") {
    config.refuse("activation_function",
                  "only gelu_new, gelu_pytorch_tanh and gelu_fast are supported");
  }
  // transformers also takes the names that other families use, and prefers them.
  const auto spelled = [&](std::string_view own, std::string_view common) {
    return config.is_set(common) ? common : own;
  };
  const std::string_view heads_key = spelled("n_head", "num_attention_heads");

  architecture shape;
  shape.vocabulary_size = config.whole("vocab_size", 1, size_limit::vocabulary).value_or(50'257);
  shape.max_context =
      config.whole(spelled("n_positions", "max_position_embeddings"), 1, size_limit::context)
          .value_or(1024);
  shape.hidden_size =
      config.whole(spelled("n_embd", "hidden_size"), 1, size_limit::width).value_or(768);
  shape.heads = config.whole(heads_key, 1, size_limit::heads).value_or(12);
  shape.kv_heads = shape.heads;
  shape.head_size = shape.hidden_size / shape.heads;
  if (shape.hidden_size % shape.heads != 0 || shape.head_size > size_limit::head_size) {
    config.refuse(heads_key,
                  fmt::format("it must divide the hidden size of {} into heads of at most {}",
                              shape.hidden_size, size_limit::head_size));
  }
  if (config.flag("scale_attn_weights").value_or(true)) {
    shape.attention_scale = static_cast<float>(1 / std::sqrt(shape.head_size));
  }
  shape.norm = norm_kind::layer;
  shape.norm_epsilon = static_cast<float>(config.positive("layer_norm_epsilon").value_or(1e-5));
  shape.feed_forward = feed_forward_kind::gelu;
  const layer_shape layer{
      .feed_forward_size =
          config.whole("n_inner", 1, size_limit::width).value_or(4 * shape.hidden_size)};
  shape.layers.assign(
      config.whole(spelled("n_layer", "num_hidden_layers"), 1, size_limit::layers).value_or(12),
      layer);
  return shape;
}

linear_weights read_conv1d(weight_store& store, const std::string& module, std::uint32_t outputs,
                           std::uint32_t inputs) {
  linear_weights linear;
  linear.weight = store.transposed_matrix(module, outputs, inputs);
  linear.bias = store.vector(module + ".bias", outputs);
  return linear;
}

layer_weights read_layer(weight_store& store, const architecture& shape, std::size_t index) {
  const std::string module = fmt::format("transformer.h.{}", index);
  const std::uint32_t hidden = shape.hidden_size;
  const std::uint32_t inner = shape.layers[index].feed_forward_size;
  const weight_tensor fused_weight =
      store.transposed_matrix(module + ".attn.c_attn", 3 * hidden, hidden);
  const weight_tensor fused_bias = store.vector(module + ".attn.c_attn.bias", 3 * hidden);
  const auto third = [&](std::uint32_t part) {
    return linear_weights{.weight = slice_rows(fused_weight, part * hidden, hidden),
                          .bias = slice_vector(fused_bias, part * hidden, hidden)};
  };

  layer_weights layer;
  layer.attention_norm = store.layer_norm(module + ".ln_1", hidden);
  layer.query = third(0);
  layer.key = third(1);
  layer.value = third(2);
  layer.attention_output = read_conv1d(store, module + ".attn.c_proj", hidden, hidden);
  layer.feed_forward_norm = store.layer_norm(module + ".ln_2", hidden);
  feed_forward_weights& block = layer.feed_forward.emplace_back();
  block.up = read_conv1d(store, module + ".mlp.c_fc", inner, hidden);
  block.down = read_conv1d(store, module + ".mlp.c_proj", hidden, inner);
  return layer;
}

} // namespace

checkpoint open_gpt2(const settings& config, const model_source& source) {
  checkpoint model{.shape = read_shape(config)};
  const architecture& shape = model.shape;
  weight_store store(source, "transformer.");
  store.read_embeddings("transformer.wte", config.flag("tie_word_embeddings").value_or(true),
                        model);
  model.position_embedding = store.matrix("transformer.wpe", shape.max_context, shape.hidden_size);
  for (std::size_t index = 0; index < shape.layers.size(); ++index) {
    model.layers.push_back(read_layer(store, shape, index));
  }
  model.final_norm = store.layer_norm("transformer.ln_f", shape.hidden_size);
  // Old checkpoints store the causal mask.
  store.refuse_leftovers({".attn.bias", ".attn.masked_bias"});
  model.fingerprint = store.fingerprint(config);
  return model;
}

} // namespace troupe::engine
