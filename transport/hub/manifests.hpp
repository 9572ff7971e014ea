#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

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

/// Whether a `tokenizer_config.json` holds the template that newer models keep in a file of its
/// own.
bool has_chat_template(const std::filesystem::path& tokenizer_config);

/// All the files of a commit, if `huggingface_hub` has left a listing in a format that we know.
std::optional<std::set<std::string>> read_tree_listing(const std::filesystem::path& listing);

} // namespace troupe::transport
