#include "engine/model/families/llama_layout.hpp"

#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "engine/model/families/family.hpp"
#include "engine/model/families/rotary.hpp"
#include "engine/model/files/row_readers.hpp"
#include "engine/model/weight_store.hpp"

namespace troupe::engine {
namespace {

void read_heads(const settings& config, const llama_defaults& defaults, architecture& shape) {
  shape.heads = config.whole("num_attention_heads", 1, size_limit::heads).value_or(32);
  // A null means one for each query head, even where a missing field does not.
  const std::uint32_t unset_kv_heads = config.mentions("num_key_value_heads")
                                           ? shape.heads
                                           : defaults.kv_heads.value_or(shape.heads);
  shape.kv_heads =
      config.whole("num_key_value_heads", 1, size_limit::heads).value_or(unset_kv_heads);
  if (shape.heads % shape.kv_heads != 0) {
    config.refuse("num_key_value_heads", fmt::format("{} does not divide the {} attention heads",
                                                     shape.kv_heads, shape.heads));
  }
  shape.head_size = config.whole("head_dim", 2, size_limit::head_size)
                        .value_or(defaults.head_size.value_or(shape.hidden_size / shape.heads));
  if (shape.head_size == 0 || shape.head_size % 2 != 0 || shape.head_size > size_limit::head_size) {
    config.refuse("head_dim", fmt::format("the head size of {} must be even and from 2 to {}",
                                          shape.head_size, size_limit::head_size));
  }
  shape.attention_scale = static_cast<float>(1 / std::sqrt(shape.head_size));
}

linear_weights read_linear(weight_store& store, const std::string& module, std::uint32_t outputs,
                           std::uint32_t inputs, bool with_bias) {
  linear_weights linear{.weight = store.matrix(module, outputs, inputs)};
  if (with_bias) {
    linear.bias = store.vector(module + ".bias", outputs);
  }
  return linear;
}

norm_weights read_norm(weight_store& store, const std::string& module, std::uint32_t size) {
  return {.scale = store.vector(module + ".weight", size)};
}

feed_forward_weights read_feed_forward(weight_store& store, const std::string& module,
                                       std::uint32_t hidden, std::uint32_t inner, bool with_bias) {
  feed_forward_weights block;
  block.gate = read_linear(store, module + ".gate_proj", inner, hidden, with_bias);
  block.up = read_linear(store, module + ".up_proj", inner, hidden, with_bias);
  block.down = read_linear(store, module + ".down_proj", hidden, inner, with_bias);
  return block;
}

/// Experts are stored one by one, or stacked with each one's gate rows above its up rows.
std::vector<feed_forward_weights> read_experts(weight_store& store, const std::string& module,
                                               std::uint32_t count, std::uint32_t hidden,
                                               std::uint32_t inner) {
  std::vector<feed_forward_weights> experts(count);
  if (!store.has(module + ".gate_up_proj")) {
    for (std::uint32_t index = 0; index < count; ++index) {
      experts[index] =
          read_feed_forward(store, fmt::format("{}.{}", module, index), hidden, inner, false);
    }
    return experts;
  }
  const weight_tensor gate_up =
      store.stacked_matrices(module + ".gate_up_proj", count, 2 * inner, hidden);
  const weight_tensor down = store.stacked_matrices(module + ".down_proj", count, hidden, inner);
  for (std::uint32_t index = 0; index < count; ++index) {
    experts[index].gate = linear_weights{slice_rows(gate_up, 2 * index * inner, inner)};
    experts[index].up.weight = slice_rows(gate_up, (2 * index + 1) * inner, inner);
    experts[index].down.weight = slice_rows(down, index * hidden, hidden);
  }
  return experts;
}

layer_weights read_layer(weight_store& store, const architecture& shape, std::size_t index,
                         llama_extras extras, const std::string& body) {
  const std::string module = fmt::format("{}.layers.{}", body, index);
  const std::string attention = module + ".self_attn";
  const std::uint32_t hidden = shape.hidden_size;
  const std::uint32_t query_size = shape.heads * shape.head_size;
  const std::uint32_t key_size = shape.kv_heads * shape.head_size;
  const bool with_bias = extras.query_key_value_bias;

  layer_weights layer;
  layer.attention_norm = read_norm(store, module + ".input_layernorm", hidden);
  layer.query = read_linear(store, attention + ".q_proj", query_size, hidden, with_bias);
  layer.key = read_linear(store, attention + ".k_proj", key_size, hidden, with_bias);
  layer.value = read_linear(store, attention + ".v_proj", key_size, hidden, with_bias);
  if (extras.query_key_norms) {
    layer.query_norm = read_norm(store, attention + ".q_norm", shape.head_size);
    layer.key_norm = read_norm(store, attention + ".k_norm", shape.head_size);
  }
  layer.attention_output =
      read_linear(store, attention + ".o_proj", hidden, query_size, extras.attention_output_bias);

  layer.feed_forward_norm = read_norm(store, module + ".post_attention_layernorm", hidden);
  const std::uint32_t inner = shape.layers[index].feed_forward_size;
  if (const auto& routing = shape.layers[index].routing) {
    layer.router = read_linear(store, module + ".mlp.gate", routing->experts, hidden, false);
    layer.feed_forward =
        read_experts(store, module + ".mlp.experts", routing->experts, hidden, inner);
  } else {
    layer.feed_forward.push_back(
        read_feed_forward(store, module + ".mlp", hidden, inner, extras.feed_forward_bias));
  }
  return layer;
}

} // namespace

architecture read_llama_shape(const settings& config, const llama_defaults& defaults) {
  config.refuse_if_null(
      {"hidden_act", "max_position_embeddings", "num_attention_heads", "rms_norm_eps"});
  const std::string activation = config.text("hidden_act").value_or("silu");
  if (activation != "silu" && activation != "swish") {
    config.refuse("hidden_act", "only silu is supported in this family");
  }
  architecture shape;
  shape.vocabulary_size =
      config.whole("vocab_size", 1, size_limit::vocabulary).value_or(defaults.vocabulary_size);
  shape.max_context = config.whole("max_position_embeddings", 1, size_limit::context)
                          .value_or(defaults.max_context);
  shape.hidden_size =
      config.whole("hidden_size", 1, size_limit::width).value_or(defaults.hidden_size);
  shape.norm_epsilon = static_cast<float>(config.positive("rms_norm_eps").value_or(1e-6));
  read_heads(config, defaults, shape);
  read_rotary(config, shape);
  const layer_shape layer{.feed_forward_size =
                              config.whole("intermediate_size", 1, size_limit::width)
                                  .value_or(defaults.feed_forward_size)};
  shape.layers.assign(
      config.whole("num_hidden_layers", 1, size_limit::layers).value_or(defaults.layers), layer);
  return shape;
}

checkpoint read_llama_weights(const settings& config, const model_source& source,
                              architecture shape, llama_extras extras, const llama_place& place) {
  weight_store store(source, "model.");
  checkpoint model{.shape = std::move(shape)};
  store.read_embeddings(place.body + ".embed_tokens",
                        place.is_tied || config.flag("tie_word_embeddings").value_or(false), model);
  for (std::size_t index = 0; index < model.shape.layers.size(); ++index) {
    model.layers.push_back(read_layer(store, model.shape, index, extras, place.body));
  }
  model.final_norm = read_norm(store, place.body + ".norm", model.shape.hidden_size);
  for (const std::string& part : place.other_parts) {
    store.leave_out(part);
  }
  // Old checkpoints store the frequencies, which transformers computes afresh too.
  store.refuse_leftovers({".rotary_emb.inv_freq"});
  model.fingerprint = store.fingerprint(config);
  return model;
}

} // namespace troupe::engine
