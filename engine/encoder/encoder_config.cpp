#include "engine/encoder/encoder_config.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "engine/encoder/class_head.hpp"
#include "engine/model/files/mapped_file.hpp"
#include "engine/model/files/settings.hpp"
#include "engine/model/refusal.hpp"
#include "engine/text/tokenizer/json_node.hpp"

namespace troupe::engine {
namespace {

namespace fs = std::filesystem;

constexpr std::uint32_t max_size = 1U << 22U;

struct pooling_names {
  pooling kind;
  std::string_view mode;
  /// Older files have a flag for each, and join the results in the order of this table.
  std::string_view flag;
};

constexpr std::array<pooling_names, 6> all_poolings{{
    {pooling::first, "cls", "pooling_mode_cls_token"},
    {pooling::max, "max", "pooling_mode_max_tokens"},
    {pooling::mean, "mean", "pooling_mode_mean_tokens"},
    {pooling::mean_by_root, "mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
    {pooling::weighted_mean, "weightedmean", "pooling_mode_weightedmean_tokens"},
    {pooling::last, "lasttoken", "pooling_mode_lasttoken"},
}};

std::vector<pooling> read_poolings(const settings& file) {
  constexpr std::string_view key = "pooling_mode";
  std::vector<pooling> kinds;
  for (const std::string& mode :
       file.is_text(key) ? std::vector{*file.text(key)} : file.texts(key)) {
    const auto* known = std::ranges::find(all_poolings, mode, &pooling_names::mode);
    if (known == all_poolings.end()) {
      file.refuse(key,
                  "only cls, max, mean, mean_sqrt_len_tokens, weightedmean and lasttoken are "
                  "supported");
    }
    kinds.push_back(known->kind);
  }
  if (!kinds.empty()) {
    return kinds;
  }
  for (const pooling_names& each : all_poolings) {
    if (file.is_set(each.flag)) {
      kinds.push_back(each.kind);
    }
  }
  return kinds.empty() ? std::vector{pooling::mean} : kinds;
}

void refuse_other_features(const settings& module) {
  for (const char* key : {"module_input_name", "module_output_name"}) {
    if (module.text(key).value_or("sentence_embedding") != "sentence_embedding") {
      module.refuse(key, "only modules that work on sentence_embedding are supported");
    }
  }
}

std::uint32_t read_size(const settings& file, std::string_view key) {
  const auto size = file.whole(key, 1, max_size);
  if (!size) {
    file.refuse(key, "it is needed");
  }
  return *size;
}

struct listed_module {
  std::string kind;
  fs::path path;
};

std::vector<listed_module> read_modules(const fs::path& file) {
  std::vector<listed_module> modules;
  json_node::read(file, [&](json_node list) {
    list.each_item([&](json_node entry) {
      const std::string_view type = entry.type();
      const std::string_view kind = type.substr(type.rfind('.') + 1);
      const bool is_in_place = modules.size() < 2
                                   ? kind == (modules.empty() ? "Transformer" : "Pooling")
                                   : kind == "Dense" || kind == "Normalize";
      if (!is_in_place || !type.starts_with("sentence_transformers.")) {
        json_node::refuse("module", type,
                          "a Transformer, then Pooling, then any number of Dense and Normalize");
      }
      const fs::path path = fs::path(entry.at("path").text()).lexically_normal();
      const bool is_root = path.empty() || path == ".";
      if (modules.empty() ? !is_root : is_root || path.is_absolute() || *path.begin() == "..") {
        json_node::refuse("module path", path.string(),
                          "\"\" for the Transformer, and a subfolder for each other module");
      }
      modules.push_back({.kind = std::string(kind), .path = path});
    });
  });
  return modules;
}

class config_reader {
public:
  explicit config_reader(fs::path folder)
      : folder_(std::move(folder)),
        model_(read("config.json")),
        transformer_(read_if_listed("sentence_bert_config.json")),
        pipeline_(read_if_listed("config_sentence_transformers.json")) {}

  encoder_config finish(std::optional<std::uint32_t> max_context) && {
    refuse_other_pipelines();
    read_text_handling();
    config_.max_tokens = read_max_tokens(max_context);
    std::vector<listed_module> modules;
    if (is_listed(folder_ / "modules.json")) {
      modules = read_modules(config_.files.emplace_back(folder_ / "modules.json"));
    }
    const std::vector<std::string> architectures = model_.texts("architectures");
    const std::string architecture = architectures.empty() ? "Model" : architectures.front();
    if (modules.size() > 1) {
      read_embedding(modules);
    } else if (architecture.ends_with("ForSequenceClassification")) {
      read_labels();
    } else {
      assume_embedding(architecture);
    }
    return std::move(config_);
  }

private:
  settings read(const fs::path& name) {
    return settings(config_.files.emplace_back(folder_ / name));
  }

  settings read_if_listed(const fs::path& name) {
    // No config has a field without a name, so that section is an empty one.
    return is_listed(folder_ / name) ? read(name) : model_.section("");
  }

  void refuse_other_pipelines() const {
    const auto allow = [](const settings& file, const char* key, const char* one,
                          const char* other) {
      if (const auto value = file.text(key); value && *value != one && *value != other) {
        file.refuse(key, fmt::format("only {} and {} are supported", one, other));
      }
    };
    allow(pipeline_, "model_type", "SentenceTransformer", "CrossEncoder");
    allow(transformer_, "transformer_task", "feature-extraction", "sequence-classification");
    transformer_.refuse_if_set(
        {"processing_kwargs", "query_length", "document_length", "query_expansion"},
        "it is not supported");
    if (const settings inputs = transformer_.section("modality_config"); inputs.is_set("message")) {
      inputs.refuse("message",
                    "models that take their text through a chat template are not "
                    "supported");
    }
  }

  void read_text_handling() {
    config_.vocabulary_size = read_size(model_, "vocab_size");
    const double padding = model_.number("pad_token_id").value_or(0);
    config_.padding =
        static_cast<token_id>(padding < config_.vocabulary_size ? std::max(padding, 0.0) : 0);
    config_.lowers_case = transformer_.is_set("do_lower_case");
    if (const auto name = pipeline_.text("default_prompt_name")) {
      const auto prompt = pipeline_.section("prompts").text(*name);
      if (!prompt) {
        pipeline_.refuse("default_prompt_name", "prompts has none of that name");
      }
      config_.prompt = *prompt;
    }
  }

  /// Absent for a model whose positions are relative.
  [[nodiscard]] std::optional<std::uint32_t> count_positions() const {
    // These number their tokens from just past the id of the padding token.
    constexpr std::array<std::string_view, 9> shifted_families{
        "camembert", "data2vec-text", "ibert",       "longformer",    "luke",
        "mpnet",     "roberta",       "xlm-roberta", "xlm-roberta-xl"};
    const char* key = model_.is_set("n_positions") ? "n_positions" : "max_position_embeddings";
    if (model_.number(key).value_or(0) <= 0) {
      return std::nullopt;
    }
    const bool is_shifted =
        std::ranges::count(shifted_families, model_.text("model_type").value_or("")) > 0;
    const auto unused = static_cast<std::uint32_t>(is_shifted ? config_.padding + 1 : 0);
    return *model_.whole(key, unused + 1, max_size) - unused;
  }

  std::uint32_t read_max_tokens(std::optional<std::uint32_t> max_context) {
    constexpr std::uint32_t usual = 512;
    const auto positions = count_positions();
    if (max_context && positions && *max_context > *positions) {
      throw model_error(fmt::format("max_context is {}, but the model has {} positions; lower it",
                                    *max_context, *positions));
    }
    auto wanted = max_context ? max_context : transformer_.whole("max_seq_length", 1, max_size);
    // transformers writes 1e30 for a tokenizer without a limit.
    const settings tokenizing = read_if_listed("tokenizer_config.json");
    config_.cuts_start = tokenizing.text("truncation_side") == "left";
    const auto listed = tokenizing.number("model_max_length");
    if (!wanted && listed && *listed >= 1 && *listed <= max_size) {
      wanted = static_cast<std::uint32_t>(*listed);
    }
    return std::min(wanted.value_or(positions.value_or(usual)), positions.value_or(max_size));
  }

  void read_embedding(const std::vector<listed_module>& modules) {
    embedding_recipe& recipe = config_.embedding;
    const settings pool = read(modules[1].path / "config.json");
    recipe.poolings = read_poolings(pool);
    if (!config_.prompt.empty() && !pool.flag("include_prompt").value_or(true)) {
      pool.refuse("include_prompt", "leaving a default prompt out of pooling is not supported");
    }
    for (const listed_module& module : std::span(modules).subspan(2)) {
      if (module.kind == "Normalize") {
        refuse_other_features(read_if_listed(module.path / "config.json"));
        recipe.steps.emplace_back(normalize_step{});
      } else {
        recipe.steps.emplace_back(read_dense(module.path));
      }
    }
    recipe.kept_dimensions = pipeline_.whole("truncate_dim", 1, max_size);
  }

  dense_step read_dense(const fs::path& path) {
    const settings file = read(path / "config.json");
    refuse_other_features(file);
    file.refuse_if_set({"use_residual"}, "it is not supported");
    config_.files.push_back(folder_ / path / "model.safetensors");
    return {.folder = folder_ / path,
            .inputs = read_size(file, "in_features"),
            .outputs = read_size(file, "out_features"),
            .has_bias = file.flag("bias").value_or(true),
            .activation = read_activation(file, "activation_function").value_or(activation::tanh)};
  }

  /// sentence-transformers takes the mean here too. Most embedders then normalize, and clients of
  /// OpenAI's route count on unit vectors.
  void assume_embedding(std::string_view architecture) {
    const bool is_bare = architecture.ends_with("Model") && !architecture.ends_with("LMHeadModel");
    if (!is_bare && !architecture.ends_with("ForMaskedLM") &&
        !architecture.ends_with("ForPreTraining")) {
      model_.refuse("architectures",
                    "of the encoders only embedders and those that end in "
                    "ForSequenceClassification are supported");
    }
    config_.embedding = {
        .poolings = {pooling::mean}, .steps = {normalize_step{}}, .is_assumed = true};
  }

  void read_labels() {
    config_.labels = read_class_labels(model_);
    config_.task = config_.labels.size() == 1 ? encoder_task::score : encoder_task::classify;
    config_.activation = read_score_activation();
  }

  /// As a CrossEncoder names it, or else as the text-classification pipeline picks it.
  [[nodiscard]] activation read_score_activation() const {
    for (const auto& [file, key] :
         {std::pair(pipeline_, "activation_fn"),
          std::pair(model_.section("sentence_transformers"), "activation_fn"),
          std::pair(model_, "sbert_ce_default_activation_function")}) {
      if (const auto named = read_activation(file, key)) {
        return *named;
      }
    }
    return usual_activation(model_, config_.labels.size());
  }

  fs::path folder_;
  encoder_config config_;
  settings model_;
  settings transformer_;
  settings pipeline_;
};

} // namespace

encoder_config read_encoder_config(const model_source& source,
                                   std::optional<std::uint32_t> max_context) {
  if (source.adapter) {
    refuse_file(*source.adapter,
                "an encoder takes no adapter; merge it into the model with PEFT's "
                "merge_and_unload, and serve the result");
  }
  return config_reader(source.folder).finish(max_context);
}

} // namespace troupe::engine
