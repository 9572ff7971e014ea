#include "engine/model/checkpoint.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "engine/model/coverage.hpp"
#include "engine/model/families/family.hpp"
#include "engine/model/refusal.hpp"

namespace troupe::engine {
namespace {

struct family {
  /// The config's `model_type`.
  std::string_view name;
  family_opener* open;
};

#define TROUPE_FAMILY_ROW(model_type, opener) family{model_type, opener},
constexpr std::array families{TROUPE_MODEL_FAMILIES(TROUPE_FAMILY_ROW)};
#undef TROUPE_FAMILY_ROW

const family& family_of(const settings& config) {
  const auto name = config.text("model_type");
  std::string supported;
  for (const family& candidate : families) {
    if (name == candidate.name) {
      return candidate;
    }
    supported += supported.empty() ? "" : ", ";
    supported += candidate.name;
  }
  config.refuse("model_type", "the supported families are " + supported);
}

/// The fields that change a model of any family.
void refuse_other_kinds_of_model(const settings& config) {
  const std::vector<std::string> classes = config.texts("architectures");
  const auto generates_text = [&](const std::string& name) {
    return name.ends_with("ForCausalLM") || name.ends_with("LMHeadModel") ||
           (name.ends_with("ForConditionalGeneration") && config.is_set("vision_config"));
  };
  if (!classes.empty() && std::ranges::none_of(classes, generates_text)) {
    config.refuse("architectures", "only models that generate text are supported");
  }
  config.refuse_if_set({"quantization_config", "compression_config", "quantization"},
                       "quantized checkpoints are not supported; serve the unquantized model, "
                       "with --quantize int8 to save memory");
  config.section("auto_map")
      .refuse_if_set(
          {"AutoModelForCausalLM"},
          "a model's own code is never run; remove the field to serve it as its model_type");
  config.refuse_if_set({"transformers_weights"},
                       "the weights must be in model.safetensors or its shards");
  config.refuse_if_set({"attention_chunk_size", "attn_logit_softcapping", "final_logit_softcapping",
                        "dual_chunk_attention_config", "per_layer_config", "is_encoder_decoder"},
                       "that is not supported");
  if (!config.flag("is_causal").value_or(true)) {
    config.refuse("is_causal", "only causal attention is supported");
  }
}

} // namespace

std::optional<std::string> why_engine_lacks(const std::filesystem::path& config_file) {
  const settings config(config_file);
  const auto name = config.text("model_type");
  if (name && std::ranges::find(families, *name, &family::name) == families.end()) {
    return fmt::format("Troupe's own engine lacks the family '{}'", abridged(*name));
  }
  if (const auto inner = config.section("text_config").text("model_type");
      config.is_set("vision_config") && inner.value_or("llama") != "llama") {
    return fmt::format("Troupe's own engine lacks pictures for the family '{}'", abridged(*inner));
  }
  for (const char* key : {"quantization_config", "compression_config"}) {
    if (config.is_set(key)) {
      const auto method = config.section(key).text("quant_method");
      return fmt::format("Troupe's own engine lacks the quantization '{}'",
                         abridged(method.value_or(key)));
    }
  }
  return std::nullopt;
}

checkpoint open_checkpoint(const model_source& source) {
  const settings config(source.folder / "config.json");
  const family& kind = family_of(config);
  refuse_other_kinds_of_model(config);
  checkpoint model = kind.open(config, source);
  model.shape.family = kind.name;
  return model;
}

} // namespace troupe::engine
