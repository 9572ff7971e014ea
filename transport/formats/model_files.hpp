#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "config/runtime_settings.hpp"
#include "transport/formats/file_source.hpp"

namespace troupe::transport {

inline constexpr auto model_config_file = "config.json";
inline constexpr auto adapter_config_file = "adapter_config.json";
inline constexpr auto generation_config_file = "generation_config.json";
inline constexpr auto tokenizer_file = "tokenizer.json";
inline constexpr auto tokenizer_config_file = "tokenizer_config.json";
inline constexpr auto chat_template_file = "chat_template.jinja";
inline constexpr auto modules_file = "modules.json";
inline constexpr auto mlflow_file = "MLmodel";

/// What only the engine can tell from a file.
struct model_readers {
  /// The files in which an ONNX graph keeps tensors, relative to its folder.
  std::function<std::vector<std::filesystem::path>(const std::filesystem::path&)> graph_data;
  /// Why our own engine cannot run the LLM of this `config.json`, if so.
  std::function<std::optional<std::string>(const std::filesystem::path&)> llm_obstacle;
};

struct model_wishes {
  model_readers readers;
  /// Absent: the one that the files call for.
  std::optional<config::runtime_kind> runtime;
  /// The file to run. Empty: it is chosen.
  std::string file;
  /// That file was named by an address of its own, and what lies beside it is none of our business.
  bool is_file_alone = false;
  /// Picks one of several GGUF files.
  std::string quantization;
};

struct model_folder {
  std::filesystem::path path;
  /// For an MLflow model it is `mlflow`, whatever the flavors.
  config::runtime_kind runtime = config::runtime_kind::troupe;
  /// All that the runtime needs.
  std::vector<std::string> names;
  /// The one of them to run. For `onnx` it is absent if the encoder has yet to be exported.
  std::optional<std::string> file;
  /// An LLM's safetensors: a whole model, an adapter, or both.
  bool has_model = false;
  bool has_adapter = false;
  /// What `llm_obstacle` has said.
  std::string reason;
};

/// Chooses the runtime, and fetches the files that it needs and no others. `label` names the source
/// in messages. Throws `engine::model_error`.
model_folder fetch_model_files(file_source& source, const std::string& label,
                               const model_wishes& wishes);

/// Whether a runtime takes a file of this name as it is, so that it is no archive to unpack.
bool is_model_file(std::string_view name);

} // namespace troupe::transport
