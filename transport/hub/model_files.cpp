#include "transport/hub/model_files.hpp"

#include <fmt/core.h>

#include <array>

#include "engine/types/model_source.hpp"
#include "transport/hub/manifests.hpp"

namespace troupe::transport {
namespace {

constexpr auto weights_file = "model.safetensors";
constexpr auto weights_index_file = "model.safetensors.index.json";
constexpr auto adapter_weights_file = "adapter_model.safetensors";

constexpr std::array small_files = {
    model_config_file,  adapter_config_file,   generation_config_file,
    tokenizer_file,     tokenizer_config_file, "special_tokens_map.json",
    chat_template_file, "chat_template.json",  "additional_chat_templates/tool_use.jinja",
};

std::vector<std::string> find_weights(file_source& source, const std::string& label) {
  if (source.has(weights_file)) {
    return {weights_file};
  }
  if (!source.has(weights_index_file)) {
    return {};
  }
  const auto shards = read_shard_names(source.fetch({weights_index_file}) / weights_index_file);
  for (const auto& shard : shards) {
    if (!source.has(shard)) {
      throw engine::model_error(fmt::format("{} lacks the shard {}, which its {} names", label,
                                            shard, weights_index_file));
    }
  }
  return {shards.begin(), shards.end()};
}

[[noreturn]] void reject_without_weights(file_source& source, const std::string& label) {
  const bool is_model = source.has(model_config_file);
  if (!is_model && !source.has(adapter_config_file)) {
    throw engine::model_error(
        fmt::format("{} has no {} or {}, so it is not a model in Hugging Face's format", label,
                    model_config_file, adapter_config_file));
  }
  throw engine::model_error(
      fmt::format("{} has no {}; other formats are not read, so convert its weights to safetensors",
                  label, is_model ? "model.safetensors or index of shards" : adapter_weights_file));
}

} // namespace

model_folder fetch_model_files(file_source& source, const std::string& label) {
  auto weights =
      source.has(model_config_file) ? find_weights(source, label) : std::vector<std::string>();
  const bool has_model = !weights.empty();
  const bool has_adapter = source.has(adapter_config_file) && source.has(adapter_weights_file);
  if (has_adapter) {
    weights.emplace_back(adapter_weights_file);
  }
  if (weights.empty()) {
    reject_without_weights(source, label);
  }
  std::vector<std::string> names;
  for (const char* name : small_files) {
    if (source.has(name)) {
      names.emplace_back(name);
    }
  }
  // Weights come last, so that a download that was cut short never looks like a whole model.
  names.insert(names.end(), weights.begin(), weights.end());
  return {.path = source.fetch(names), .has_model = has_model, .has_adapter = has_adapter};
}

} // namespace troupe::transport
