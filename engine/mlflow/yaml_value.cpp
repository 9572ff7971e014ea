#include "engine/mlflow/yaml_value.hpp"

#include <utility>

#include <fmt/core.h>

#include "engine/model/refusal.hpp"
#include "engine/text/text_file.hpp"

namespace troupe::engine {
namespace {

YAML::Node parse_yaml(const std::filesystem::path& file) {
  try {
    const YAML::Node root = YAML::Load(read_text_file(file));
    if (!root.IsMap()) {
      refuse_file(file, "it holds no YAML mapping; copy or save the model again");
    }
    return root;
  } catch (const YAML::Exception& error) {
    refuse_file(file, fmt::format("line {} is not YAML ({}); copy or save the model again",
                                  error.mark.line + 1, abridged(error.msg)));
  }
}

} // namespace

yaml_value::yaml_value(const std::filesystem::path& file) : file_(file), node_(parse_yaml(file)) {}

yaml_value::yaml_value(std::filesystem::path file, std::string key, const YAML::Node& node)
    : file_(std::move(file)), key_(std::move(key)), node_(node.IsDefined() ? node : YAML::Node()) {}

yaml_value yaml_value::operator[](const std::string& key) const {
  expect(YAML::NodeType::Map, "a mapping");
  return {file_, key_.empty() ? key : key_ + "." + key, is_absent() ? YAML::Node() : node_[key]};
}

std::vector<std::string> yaml_value::keys() const {
  expect(YAML::NodeType::Map, "a mapping");
  std::vector<std::string> found;
  for (const auto& entry : node_) {
    found.push_back(entry.first.Scalar());
  }
  return found;
}

std::vector<yaml_value> yaml_value::elements() const {
  expect(YAML::NodeType::Sequence, "a list");
  std::vector<yaml_value> found;
  for (const YAML::Node& element : node_) {
    found.push_back({file_, fmt::format("{}[{}]", key_, found.size()), element});
  }
  return found;
}

std::optional<std::string> yaml_value::text() const {
  expect(YAML::NodeType::Scalar, "text");
  return is_absent() ? std::nullopt : std::optional(node_.Scalar());
}

bool yaml_value::is_true() const {
  bool value = false;
  if (!is_absent() && !YAML::convert<bool>::decode(node_, value)) {
    refuse("must be true or false");
  }
  return value;
}

std::optional<std::filesystem::path> yaml_value::path() const {
  const std::optional<std::string> name = text();
  if (!name) {
    return std::nullopt;
  }
  const std::filesystem::path relative = std::filesystem::path(*name).lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == "..") {
    refuse(fmt::format("is \"{}\", but must be a path within the model's folder", abridged(*name)));
  }
  return file_.parent_path() / relative;
}

void yaml_value::refuse(std::string_view problem) const {
  refuse_file(file_, fmt::format("{} {}", abridged(key_), problem));
}

void yaml_value::expect(YAML::NodeType::value kind, std::string_view description) const {
  if (!is_absent() && node_.Type() != kind) {
    refuse(fmt::format("must be {}", description));
  }
}

} // namespace troupe::engine
