#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace troupe::transport {

// The JSON files that name other files.

/// The shards that a `model.safetensors.index.json` names, each a contained path. Throws
/// `engine::model_error`.
std::set<std::string> read_shard_names(const std::filesystem::path& index);

struct adapter_base {
  /// A folder or a repository id, unchecked.
  std::string model;
  std::optional<std::string> revision;
};

/// What an `adapter_config.json` was trained on. Throws `engine::model_error`.
adapter_base read_adapter_base(const std::filesystem::path& config);

/// What kind of model a `config.json` describes. Its faults are for its runtime to report.
struct model_outline {
  /// Such as `BertModel`.
  std::vector<std::string> classes;
  bool is_encoder_decoder = false;
};

model_outline read_model_outline(const std::filesystem::path& config);

/// The subfolders that the `modules.json` of sentence-transformers names.
std::vector<std::string> read_module_folders(const std::filesystem::path& modules);

/// Whether a `tokenizer_config.json` holds the template that newer models keep in a file of its
/// own.
bool has_chat_template(const std::filesystem::path& tokenizer_config);

/// All the files of a commit, if `huggingface_hub` has left a listing in a format that we know.
std::optional<std::set<std::string>> read_tree_listing(const std::filesystem::path& listing);

} // namespace troupe::transport
