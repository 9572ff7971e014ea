#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "engine/model/families/family.hpp"
#include "engine/model/families/llama_layout.hpp"
#include "engine/model/vision_checkpoint.hpp"
#include "engine/model/weight_store.hpp"

// A Llama, and a SigLIP tower whose patches are merged into its tokens.

namespace troupe::engine {
namespace {

constexpr std::uint32_t colour_channels = 3;

architecture read_tower_shape(const settings& vision, std::uint32_t patches) {
  if (vision.text("hidden_act").value_or("gelu_pytorch_tanh") != "gelu_pytorch_tanh") {
    vision.refuse("hidden_act", "only gelu_pytorch_tanh is supported in this family");
  }
  architecture shape{
      .max_context = patches,
      .hidden_size = vision.whole("hidden_size", 1, size_limit::head_size * 8).value_or(1152),
      .heads = vision.whole("num_attention_heads", 1, size_limit::heads).value_or(16),
      .norm = norm_kind::layer,
      .norm_epsilon = static_cast<float>(vision.positive("layer_norm_eps").value_or(1e-6)),
      .feed_forward = feed_forward_kind::gelu,
      .is_causal = false};
  if (shape.hidden_size % shape.heads != 0) {
    vision.refuse("num_attention_heads",
                  fmt::format("that does not divide the hidden size of {}", shape.hidden_size));
  }
  shape.kv_heads = shape.heads;
  shape.head_size = shape.hidden_size / shape.heads;
  shape.attention_scale = static_cast<float>(1 / std::sqrt(shape.head_size));
  shape.layers.assign(vision.whole("num_hidden_layers", 1, size_limit::layers).value_or(12),
                      {.feed_forward_size =
                           vision.whole("intermediate_size", 1, size_limit::width).value_or(3072)});
  return shape;
}

layer_weights read_tower_layer(weight_store& store, const architecture& shape, std::size_t index) {
  const std::string module = fmt::format("model.vision_model.encoder.layers.{}.", index);
  const std::uint32_t hidden = shape.hidden_size;
  const std::uint32_t inner = shape.layers[index].feed_forward_size;
  const auto linear = [&](const char* name, std::uint32_t outputs, std::uint32_t inputs) {
    return linear_weights{store.matrix(module + name, outputs, inputs),
                          store.vector(module + name + ".bias", outputs)};
  };
  return {.attention_norm = store.layer_norm(module + "layer_norm1", hidden),
          .query = linear("self_attn.q_proj", hidden, hidden),
          .key = linear("self_attn.k_proj", hidden, hidden),
          .value = linear("self_attn.v_proj", hidden, hidden),
          .attention_output = linear("self_attn.out_proj", hidden, hidden),
          .feed_forward_norm = store.layer_norm(module + "layer_norm2", hidden),
          .feed_forward = {
              {.up = linear("mlp.fc1", inner, hidden), .down = linear("mlp.fc2", hidden, inner)}}};
}

} // namespace

checkpoint open_smolvlm(const settings& config, const model_source& source) {
  const settings text = config.section("text_config");
  if (text.text("model_type").value_or("llama") != "llama") {
    text.refuse("model_type", "only llama is supported in this family");
  }
  checkpoint model =
      open_llama_within(text, source,
                        {.body = "model.text_model",
                         .other_parts = {"model.vision_model.", "model.connector."},
                         .is_tied = config.flag("tie_word_embeddings").value_or(false)});
  model.shape.takes_pictures = true;
  return model;
}

vision_shape read_vision_shape(const settings& config) {
  const settings vision = config.section("vision_config");
  const vision_shape shape{.tile_edge = vision.whole("image_size", 1, 2048).value_or(224),
                           .patch_edge = vision.whole("patch_size", 1, 128).value_or(32),
                           .merged_edge = config.whole("scale_factor", 1, 16).value_or(2)};
  constexpr std::uint32_t most_patches_across = 128;
  if (shape.tokens() == 0 || shape.patches_across() % shape.merged_edge != 0 ||
      shape.patches_across() > most_patches_across) {
    vision.refuse("image_size",
                  fmt::format("its {} patches across must be a multiple of the scale_factor {}, "
                              "and at most {}",
                              shape.patches_across(), shape.merged_edge, most_patches_across));
  }
  return shape;
}

vision_checkpoint open_vision_checkpoint(const std::filesystem::path& folder) {
  const settings config(folder / "config.json");
  vision_checkpoint model{.shape = read_vision_shape(config)};
  const std::uint32_t patches = model.shape.patches_across() * model.shape.patches_across();
  checkpoint& tower = model.tower;
  tower.shape = read_tower_shape(config.section("vision_config"), patches);
  const std::uint32_t hidden = tower.shape.hidden_size;

  weight_store store({.folder = folder}, "model.");
  const std::string embeddings = "model.vision_model.embeddings.";
  tower.token_embedding = store.filters(embeddings + "patch_embedding", hidden, colour_channels,
                                        model.shape.patch_edge);
  model.patch_bias = store.vector(embeddings + "patch_embedding.bias", hidden);
  model.positions = store.matrix(embeddings + "position_embedding", patches, hidden);
  for (std::size_t index = 0; index < tower.shape.layers.size(); ++index) {
    tower.layers.push_back(read_tower_layer(store, tower.shape, index));
  }
  tower.final_norm = store.layer_norm("model.vision_model.post_layernorm", hidden);
  tower.output = store.matrix(
      "model.connector.modality_projection.proj",
      config.section("text_config").whole("hidden_size", 1, size_limit::width).value_or(4096),
      hidden * model.shape.merged_edge * model.shape.merged_edge);
  store.leave_out("model.text_model.");
  store.leave_out("lm_head.");
  store.refuse_leftovers({});
  tower.fingerprint = store.fingerprint(config);
  return model;
}

} // namespace troupe::engine
