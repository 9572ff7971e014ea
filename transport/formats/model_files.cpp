#include "transport/formats/model_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <span>

#include "engine/types/model_source.hpp"
#include "transport/formats/gguf_names.hpp"
#include "transport/formats/manifests.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;
using config::runtime_kind;
using engine::model_error;
using name_list = std::vector<std::string>;

constexpr auto weights_file = "model.safetensors";
constexpr auto weights_index_file = "model.safetensors.index.json";
constexpr auto adapter_weights_file = "adapter_model.safetensors";
/// Where exporters put the graph at full precision.
constexpr std::array usual_graphs = {"onnx/model.onnx", "model.onnx"};
constexpr auto usual_quantization = "Q4_K_M";

constexpr std::array llm_files = {
    model_config_file,  adapter_config_file,   generation_config_file,
    tokenizer_file,     tokenizer_config_file, "special_tokens_map.json",
    chat_template_file, "chat_template.json",  "additional_chat_templates/tool_use.jinja",
};
/// A model that takes pictures needs some of these on our own engine too.
constexpr std::array further_vllm_files = {
    "tokenizer.model",
    "vocab.json",
    "merges.txt",
    "added_tokens.json",
    "tekken.json",
    "preprocessor_config.json",
    "processor_config.json",
    "video_preprocessor_config.json",
    "quantize_config.json",
    "quant_config.json",
    "hf_quant_config.json",
};
constexpr std::array encoder_files = {
    model_config_file,           tokenizer_file,
    tokenizer_config_file,       "special_tokens_map.json",
    "added_tokens.json",         modules_file,
    "sentence_bert_config.json", "config_sentence_transformers.json",
};

constexpr auto accepted_models =
    "give a Hugging Face model with safetensors, an MLflow model, or an .onnx or .gguf file";

bool has_class(const model_outline& outline, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(outline.classes, [&](const std::string& name) {
    return std::ranges::any_of(endings, [&](auto ending) { return name.ends_with(ending); });
  });
}

std::string some_of(const name_list& names) {
  constexpr std::size_t most_shown = 12;
  const auto shown = std::span(names).first(std::min(names.size(), most_shown));
  const std::size_t others = names.size() - shown.size();
  return fmt::format("{}{}", fmt::join(shown, ", "),
                     others > 0 ? fmt::format(" and {} more", others) : "");
}

/// Gathers one model's names, and fetches on the way only the files that name others.
class file_chooser {
public:
  file_chooser(file_source& source, const std::string& label, const model_wishes& wishes)
      : source_(source), label_(label), wishes_(wishes) {}

  model_folder fetch() && {
    choose();
    chosen_.path = source_.fetch(chosen_.names);
    return std::move(chosen_);
  }

private:
  void choose() {
    if (!wishes_.file.empty()) {
      choose_named_file();
    } else if (is_forced(runtime_kind::command) || is_forced(runtime_kind::triton)) {
      chosen_.runtime = *wishes_.runtime;
      add_everything();
    } else if (is_forced(runtime_kind::llama_cpp) || !wishes_.quantization.empty()) {
      choose_loose_file();
    } else {
      choose_by_contents();
    }
  }

  void choose_by_contents() {
    if ((allows(runtime_kind::mlflow) || allows(runtime_kind::onnx)) && source_.has(mlflow_file)) {
      chosen_.runtime = runtime_kind::mlflow;
      add_everything();
    } else if (is_forced(runtime_kind::mlflow)) {
      reject_contents();
    } else if (!choose_hugging_face_model()) {
      choose_loose_file();
    }
  }

  void choose_named_file() {
    const std::string& name = wishes_.file;
    if (!is_contained_path(name) || !source_.has(name)) {
      throw model_error(fmt::format("{} has no file '{}'; check the spelling", label_, name));
    }
    const bool is_taken_as_is = is_forced(runtime_kind::command) || is_forced(runtime_kind::triton);
    if (name.ends_with(".gguf") && (is_taken_as_is || allows_gguf())) {
      add_gguf(name);
    } else if (name.ends_with(".onnx") && (is_taken_as_is || allows(runtime_kind::onnx))) {
      // The runtime sees the whole folder, so a copy of the model must hold what it would see.
      if (!wishes_.is_file_alone && source_.has(mlflow_file)) {
        add_everything();
      } else if (!wishes_.is_file_alone) {
        add_encoder_files();
      }
      add_graph(name);
    } else if (is_taken_as_is) {
      add(name);
      chosen_.file = name;
    } else {
      throw model_error(fmt::format("{} cannot run the file {}; {}", runtime_words(), name,
                                    wishes_.runtime ? "leave the runtime out" : accepted_models));
    }
    chosen_.runtime = wishes_.runtime.value_or(chosen_.runtime);
  }

  /// False if it has no such model's weights.
  bool choose_hugging_face_model() {
    if (!source_.has(model_config_file)) {
      return !is_forced(runtime_kind::onnx) && choose_llm({});
    }
    const auto graph = allows(runtime_kind::onnx) ? find_usual_graph() : std::nullopt;
    if (!graph && source_.has(weights_file)) {
      source_.require_room({weights_file});
    }
    const model_outline outline = read_model_outline(fetch_now(model_config_file));
    names_a_class_ = !outline.classes.empty();
    if (!allows(runtime_kind::onnx) || (!wishes_.runtime && is_llm(outline, graph.has_value()))) {
      if (has_class(outline,
                    {"Idefics3ForConditionalGeneration", "SmolVLMForConditionalGeneration"})) {
        add_if_present(further_vllm_files);
      }
      return choose_llm(find_weights());
    }
    if (!graph && has_class(outline, {"ForImageClassification"})) {
      return choose_image_classifier();
    }
    if (!graph && !has_class(outline, {"Model", "ForMaskedLM", "ForPreTraining", "ForCausalLM",
                                       "ForSequenceClassification"})) {
      reject_task(outline);
    }
    const name_list weights = graph ? name_list() : find_weights();
    if (!graph && weights.empty()) {
      return false;
    }
    add_encoder_files();
    if (graph) {
      add_graph(*graph);
      return true;
    }
    if (outline.is_encoder_decoder || !(source_.has(tokenizer_file) || source_.has("vocab.txt"))) {
      reject_task(outline);
    }
    chosen_.runtime = runtime_kind::onnx;
    add_all(weights);
    return true;
  }

  bool choose_image_classifier() {
    const name_list weights = find_weights();
    if (weights.empty()) {
      return false;
    }
    chosen_.runtime = runtime_kind::onnx;
    add(model_config_file);
    add_required("preprocessor_config.json", "which says how its images are resized");
    add_all(weights);
    return true;
  }

  /// sentence-transformers makes embedders of LLMs too, and leaves their class as it was.
  bool is_llm(const model_outline& outline, bool has_graph) {
    const bool generates =
        has_class(outline, {"ForCausalLM", "LMHeadModel", "ForConditionalGeneration"});
    return (outline.classes.empty() ? !has_graph : generates) && !outline.is_encoder_decoder &&
           !source_.has(modules_file);
  }

  bool choose_llm(const name_list& weights) {
    chosen_.has_model = !weights.empty();
    chosen_.has_adapter = source_.has(adapter_config_file) && source_.has(adapter_weights_file);
    if (!chosen_.has_model && !chosen_.has_adapter) {
      return false;
    }
    chosen_.runtime = wishes_.runtime.value_or(runtime_kind::troupe);
    if (chosen_.has_model && !wishes_.runtime) {
      if (const auto obstacle = wishes_.readers.llm_obstacle(fetch_now(model_config_file))) {
        chosen_.runtime = runtime_kind::vllm;
        chosen_.reason = *obstacle;
      }
    }
    add_if_present(llm_files);
    if (chosen_.runtime == runtime_kind::vllm) {
      add_if_present(further_vllm_files);
    }
    // Weights come last, so that a download that was cut short never looks like a whole model.
    add_all(weights);
    if (chosen_.has_adapter) {
      add(adapter_weights_file);
    }
    return true;
  }

  /// Among files that no manifest names.
  void choose_loose_file() {
    const name_list names = source_.list(1);
    const auto nested = std::ranges::find_if(names, [](const fs::path& name) {
      return name.has_parent_path() && name.filename() == mlflow_file;
    });
    if (nested != names.end()) {
      throw model_error(fmt::format("{} has an MLflow model in its subfolder {}; give that one",
                                    label_, fs::path(*nested).parent_path().string()));
    }
    name_list graphs;
    if (allows(runtime_kind::onnx) && wishes_.quantization.empty() &&
        (wishes_.runtime || !names_a_class_)) {
      std::ranges::copy_if(names, std::back_inserter(graphs),
                           [](const std::string& name) { return name.ends_with(".onnx"); });
    }
    if (const name_list models = allows_gguf() ? gguf_models(names) : name_list();
        !models.empty()) {
      add_gguf(pick_gguf(models));
    } else if (graphs.empty()) {
      reject_contents();
    } else if (const auto graph = graphs.size() == 1 ? graphs.front() : find_usual_graph()) {
      add_encoder_files();
      add_graph(*graph);
    } else {
      reject_choice(graphs);
    }
    chosen_.runtime = wishes_.runtime.value_or(chosen_.runtime);
  }

  [[nodiscard]] std::string pick_gguf(const name_list& models) const {
    const bool is_open = wishes_.quantization.empty();
    if (is_open && models.size() == 1) {
      return models.front();
    }
    const name_list matches =
        with_quantization(models, is_open ? usual_quantization : wishes_.quantization);
    if (matches.empty() && !is_open) {
      throw model_error(fmt::format("{} has no GGUF file in {}; it has {}", label_,
                                    wishes_.quantization, some_of(models)));
    }
    if (matches.size() != 1) {
      reject_choice(matches.empty() ? models : matches);
    }
    return matches.front();
  }

  std::optional<std::string> find_usual_graph() {
    for (const char* name : usual_graphs) {
      if (source_.has(name)) {
        return name;
      }
    }
    return std::nullopt;
  }

  name_list find_weights() {
    if (source_.has(weights_file)) {
      return {weights_file};
    }
    if (!source_.has(weights_index_file)) {
      return {};
    }
    name_list names{weights_index_file};
    for (const auto& shard : read_shard_names(fetch_now(weights_index_file))) {
      if (!source_.has(shard)) {
        throw model_error(fmt::format("{} lacks the shard {}, which its {} names", label_, shard,
                                      weights_index_file));
      }
      names.push_back(shard);
    }
    return names;
  }

  void add_encoder_files() {
    if (!source_.has(model_config_file)) {
      return;
    }
    add_if_present(encoder_files);
    if (!source_.has(tokenizer_file)) {
      add_if_present(std::array{"vocab.txt"});
    }
    if (source_.has(modules_file)) {
      for (const std::string& module : read_module_folders(fetch_now(modules_file))) {
        add_if_present(std::array{module + "/" + model_config_file, module + "/" + weights_file});
      }
    }
  }

  void add_graph(const std::string& graph) {
    chosen_.runtime = runtime_kind::onnx;
    chosen_.file = graph;
    add_required(graph, "which its listing names");
    for (const fs::path& data : wishes_.readers.graph_data(fetch_now(graph))) {
      add_required((fs::path(graph).parent_path() / data).lexically_normal(),
                   "in which " + graph + " keeps tensors");
    }
  }

  void add_gguf(const std::string& name) {
    const name_list parts = gguf_parts(name);
    chosen_.runtime = runtime_kind::llama_cpp;
    chosen_.file = parts.front();
    for (const std::string& part : parts) {
      add_required(part, "which is a part of the model");
    }
  }

  void add_everything() {
    chosen_.names = source_.list(deepest_model_file);
    for (const std::string& name : chosen_.names) {
      if (!name.ends_with('/') && !source_.has(name)) {
        throw model_error(fmt::format("{} lists {}, but does not have it", label_, name));
      }
    }
    if (chosen_.names.empty()) {
      reject_contents();
    }
  }

  void add_required(const std::string& name, const std::string& role) {
    if (!is_contained_path(name) || !source_.has(name)) {
      throw model_error(fmt::format("{} lacks {}, {}", label_, name, role));
    }
    add(name);
  }

  void add_if_present(const auto& names) {
    for (const auto& name : names) {
      if (source_.has(name)) {
        add(name);
      }
    }
  }

  void add_all(const name_list& names) {
    for (const std::string& name : names) {
      add(name);
    }
  }

  void add(const std::string& name) {
    if (std::ranges::find(chosen_.names, name) == chosen_.names.end()) {
      chosen_.names.push_back(name);
    }
  }

  fs::path fetch_now(const std::string& name) { return source_.fetch({name}) / name; }

  [[nodiscard]] bool is_forced(runtime_kind kind) const { return wishes_.runtime == kind; }
  [[nodiscard]] bool allows(runtime_kind kind) const { return !wishes_.runtime || is_forced(kind); }
  [[nodiscard]] bool allows_gguf() const {
    return allows(runtime_kind::llama_cpp) || allows(runtime_kind::vllm);
  }

  [[nodiscard]] std::string runtime_words() const {
    return wishes_.runtime ? fmt::format("the runtime {}", to_string(*wishes_.runtime)) : "Troupe";
  }

  [[noreturn]] void reject_choice(const name_list& names) const {
    throw model_error(
        fmt::format("{} holds several models: {}; name one file, which on the hub is written "
                    "owner/name:FILE",
                    label_, some_of(names)));
  }

  [[noreturn]] void reject_task(const model_outline& outline) const {
    throw model_error(
        fmt::format("the architectures of {} are [{}], and it has no model.onnx; only LLMs, image "
                    "classifiers, and text embedders, rerankers and classifiers with a "
                    "tokenizer.json, are served from safetensors. Export it "
                    "to ONNX, or save it as an MLflow model",
                    label_, fmt::join(outline.classes, ", ")));
  }

  [[noreturn]] void reject_contents() {
    const name_list names = source_.list(1);
    const std::string found = names.empty() ? "it is empty" : "it holds " + some_of(names);
    for (const auto& [kind, file] :
         {std::pair{runtime_kind::mlflow, mlflow_file}, std::pair{runtime_kind::onnx, ".onnx file"},
          std::pair{runtime_kind::llama_cpp, ".gguf file"}}) {
      if (is_forced(kind)) {
        throw model_error(fmt::format("{} has no {}, which {} needs: {}; leave the runtime out",
                                      label_, file, runtime_words(), found));
      }
    }
    if (!wishes_.quantization.empty()) {
      throw model_error(fmt::format("{} has no GGUF file for ':{}' to pick: {}", label_,
                                    wishes_.quantization, found));
    }
    const bool is_model = source_.has(model_config_file);
    if (is_model || source_.has(adapter_config_file)) {
      throw model_error(fmt::format(
          "{} has no {}; other formats are not read, so convert its weights to safetensors", label_,
          is_model ? "model.safetensors or index of shards" : adapter_weights_file));
    }
    throw model_error(fmt::format("{} has no {} or {}, and nothing else that {} runs: {}; {}",
                                  label_, model_config_file, adapter_config_file, runtime_words(),
                                  found, accepted_models));
  }

  file_source& source_;
  const std::string& label_;
  const model_wishes& wishes_;
  model_folder chosen_;
  /// Then a graph of an unusual name may be quantized, or one half of the model.
  bool names_a_class_ = false;
};

} // namespace

model_folder fetch_model_files(file_source& source, const std::string& label,
                               const model_wishes& wishes) {
  return file_chooser(source, label, wishes).fetch();
}

bool is_model_file(std::string_view name) {
  return name.ends_with(".onnx") || name.ends_with(".gguf");
}

} // namespace troupe::transport
