#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace troupe::transport {

inline constexpr auto model_config_file = "config.json";
inline constexpr auto adapter_config_file = "adapter_config.json";
inline constexpr auto generation_config_file = "generation_config.json";
inline constexpr auto tokenizer_file = "tokenizer.json";
inline constexpr auto tokenizer_config_file = "tokenizer_config.json";
inline constexpr auto chat_template_file = "chat_template.jinja";

/// A folder, or a commit of a repository.
class file_source {
public:
  virtual ~file_source() = default;

  virtual bool has(const std::string& name) = 0;
  /// Brings files that it has onto this machine, in the given order, and returns their folder.
  virtual std::filesystem::path fetch(const std::vector<std::string>& names) = 0;
};

/// Holds a whole model, an adapter, or both.
struct model_folder {
  std::filesystem::path path;
  bool has_model = false;
  bool has_adapter = false;
};

/// Fetches the files that serving needs, and no others. `label` names the source in messages.
/// Throws `engine::model_error`.
model_folder fetch_model_files(file_source& source, const std::string& label);

} // namespace troupe::transport
