#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <yaml-cpp/yaml.h>

namespace troupe::engine {

/// A value in a YAML file. One that is missing or null reads as absent; one of the wrong kind
/// throws a `model_error` that names the file and the key.
class yaml_value {
public:
  /// The mapping that is the whole file.
  explicit yaml_value(const std::filesystem::path& file);

  [[nodiscard]] bool is_absent() const { return node_.IsNull(); }
  [[nodiscard]] bool is_mapping() const { return node_.IsMap(); }

  [[nodiscard]] yaml_value operator[](const std::string& key) const;
  /// In the file's order.
  [[nodiscard]] std::vector<std::string> keys() const;
  [[nodiscard]] std::vector<yaml_value> elements() const;
  /// As it is written, so that the version 3.10 is not the number 3.1.
  [[nodiscard]] std::optional<std::string> text() const;
  [[nodiscard]] bool is_true() const;
  /// The text as a path within the file's own folder.
  [[nodiscard]] std::optional<std::filesystem::path> path() const;

  /// Throws with "FILE: KEY PROBLEM".
  [[noreturn]] void refuse(std::string_view problem) const;

private:
  yaml_value(std::filesystem::path file, std::string key, const YAML::Node& node);

  void expect(YAML::NodeType::value kind, std::string_view description) const;

  std::filesystem::path file_;
  std::string key_;
  /// Assigning to a node would write through to the document.
  const YAML::Node node_;
};

} // namespace troupe::engine
