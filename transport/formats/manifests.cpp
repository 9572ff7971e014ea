#include "transport/formats/manifests.hpp"

#include <fmt/core.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "engine/types/model_source.hpp"
#include "transport/console/status_line.hpp"
#include "transport/formats/file_source.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

/// An empty object if the file is missing or holds anything but an object.
json read_object(const fs::path& file) {
  json value = json::parse(std::ifstream(file), nullptr, /*allow_exceptions=*/false);
  return value.is_object() ? std::move(value) : json::object();
}

std::optional<std::string> text_of(const json& value) {
  if (!value.is_string() || value.get_ref<const std::string&>().empty()) {
    return std::nullopt;
  }
  return value.get<std::string>();
}

} // namespace

std::set<std::string> read_shard_names(const fs::path& index) {
  json content = read_object(index);
  const json& weight_map = content["weight_map"];
  if (!weight_map.is_object() || weight_map.empty()) {
    throw engine::model_error(
        fmt::format("{} is not JSON with a weight_map; fetch or export it again", index.string()));
  }
  std::set<std::string> shards;
  for (const json& entry : weight_map) {
    const std::string name = text_of(entry).value_or("");
    if (!is_contained_path(name) || !name.ends_with(".safetensors")) {
      throw engine::model_error(fmt::format(
          "{} names the shard '{}', which is not a safetensors file inside the model's folder",
          index.string(), printable(name)));
    }
    shards.insert(name);
  }
  return shards;
}

adapter_base read_adapter_base(const fs::path& config) {
  json content = read_object(config);
  const auto model = text_of(content["base_model_name_or_path"]);
  if (!model) {
    throw engine::model_error(fmt::format(
        "{} is not JSON with a base_model_name_or_path; set that to the base model's id or folder",
        config.string()));
  }
  return {.model = *model, .revision = text_of(content["revision"])};
}

model_outline read_model_outline(const fs::path& config) {
  json content = read_object(config);
  model_outline outline{.is_encoder_decoder = content["is_encoder_decoder"] == true};
  for (const json& entry : content["architectures"]) {
    if (const auto name = text_of(entry)) {
      outline.classes.push_back(*name);
    }
  }
  return outline;
}

std::vector<std::string> read_module_folders(const fs::path& modules) {
  std::vector<std::string> folders;
  for (const json& entry : json::parse(std::ifstream(modules), nullptr, false)) {
    const auto path = entry.contains("path") ? text_of(entry["path"]) : std::nullopt;
    if (path && is_contained_path(*path)) {
      folders.push_back(*path);
    }
  }
  return folders;
}

bool has_chat_template(const fs::path& tokenizer_config) {
  return !read_object(tokenizer_config)["chat_template"].is_null();
}

std::optional<std::set<std::string>> read_tree_listing(const fs::path& listing) {
  json content = read_object(listing);
  if (content["format_version"] != 1 || !content["files"].is_object()) {
    return std::nullopt;
  }
  std::set<std::string> names;
  for (const auto& file : content["files"].items()) {
    names.insert(file.key());
  }
  return names;
}

} // namespace troupe::transport
