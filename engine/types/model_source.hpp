#pragma once

#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>

#include "config/runtime_settings.hpp"

namespace troupe::engine {

/// A model whose files are all on this machine.
struct model_source {
  /// Holds `config.json` and the safetensors files, or `MLmodel`, or `file`. Empty for a runtime
  /// that needs no files of ours.
  std::filesystem::path folder;
  /// A PEFT LoRA folder to merge onto it. Its tokenizer files, if any, take precedence.
  std::optional<std::filesystem::path> adapter;
  /// The `.onnx` or `.gguf` file to run, if there is one.
  std::optional<std::filesystem::path> file;
  /// The endpoint's own choice, or else the one that these files call for.
  config::runtime_kind runtime = config::runtime_kind::troupe;
  /// For an LLM that goes to an outside engine unasked: why our own cannot run it.
  std::string reason;
  /// The interpreter of its environment, for `mlflow`, on a node that runs a replica of it.
  std::optional<std::filesystem::path> python;
};

/// A model cannot be fetched, read or run. The text is one line for the user that names the file
/// or field, its value and the way out. Trying again with the same files will not help.
class model_error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

} // namespace troupe::engine
