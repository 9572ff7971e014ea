#include <string_view>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "engine/mlflow/mlmodel.hpp"
#include "engine/mlflow/yaml_value.hpp"
#include "engine/model/refusal.hpp"

namespace troupe::engine {
namespace {

constexpr std::string_view comparison_characters = "<>=!~ ";

std::string_view package_in(std::string_view requirement) {
  return requirement.substr(0, requirement.find_first_of(comparison_characters));
}

/// Drops what may follow the numbers: conda's build, `.*`, `rc1`.
std::string python_version_in(std::string_view text, const yaml_value& source) {
  std::string_view version = text.substr(0, text.find_first_not_of("0123456789."));
  version = version.substr(0, version.find_last_not_of('.') + 1);
  if (version.empty()) {
    source.refuse(
        fmt::format("names Python \"{}\", but must name a version such as 3.11", abridged(text)));
  }
  return std::string(version);
}

void add_lines(const yaml_value& list, python_needs& needs) {
  for (const yaml_value& line : list.elements()) {
    needs.requirements.push_back(line.text().value_or(""));
  }
}

void read_python_env(const yaml_value& file, python_needs& needs) {
  if (const std::optional<std::string> version = file["python"].text()) {
    needs.version = python_version_in(*version, file["python"]);
  }
  add_lines(file["dependencies"], needs);
  for (const yaml_value& dependency : file["build_dependencies"].elements()) {
    const std::string line = dependency.text().value_or("");
    if (package_in(line) != "pip" && package_in(line) != "wheel") {
      needs.build_requirements.push_back(line);
    }
  }
}

void read_conda_env(const yaml_value& file, python_needs& needs) {
  std::size_t left_out = 0;
  for (const yaml_value& dependency : file["dependencies"].elements()) {
    if (dependency.is_mapping()) {
      add_lines(dependency["pip"], needs);
      continue;
    }
    const std::string line = dependency.text().value_or("");
    const std::string_view package = package_in(line);
    const std::size_t version = line.find_first_not_of(comparison_characters, package.size());
    if (package == "python" && version != std::string::npos) {
      needs.version = python_version_in(line.substr(version), dependency);
    } else if (package == "setuptools") {
      needs.build_requirements.emplace_back(package);
    } else if (package != "python" && package != "pip" && package != "wheel") {
      ++left_out;
    }
  }
  if (left_out > 0) {
    spdlog::warn(
        "{} of the model's dependencies are conda's, and will not be installed; list those "
        "that it needs under `pip:` in its conda.yaml",
        left_out);
  }
}

std::optional<std::filesystem::path> existing_file(
    const std::optional<std::filesystem::path>& named, const std::filesystem::path& usual) {
  const std::filesystem::path file = named.value_or(usual);
  return std::filesystem::is_regular_file(file) ? std::optional(file) : std::nullopt;
}

} // namespace

python_needs read_python_needs(const std::filesystem::path& folder) {
  const yaml_value pyfunc = yaml_value(folder / "MLmodel")["flavors"]["python_function"];
  python_needs needs{.folder = folder};
  if (const std::optional<std::string> version = pyfunc["python_version"].text()) {
    needs.version = python_version_in(*version, pyfunc["python_version"]);
  }

  // Before 2.0, `env` was the name of conda's file.
  const yaml_value env = pyfunc["env"];
  const auto virtualenv = env.is_mapping() ? env["virtualenv"].path() : std::nullopt;
  const auto conda = env.is_mapping() ? env["conda"].path() : env.path();
  if (const auto file = existing_file(virtualenv, folder / "python_env.yaml")) {
    read_python_env(yaml_value(*file), needs);
  } else if (const auto conda_file = existing_file(conda, folder / "conda.yaml")) {
    read_conda_env(yaml_value(*conda_file), needs);
  }
  if (needs.requirements.empty()) {
    if (std::filesystem::is_regular_file(folder / "requirements.txt")) {
      needs.requirements.emplace_back("-r requirements.txt");
    } else {
      refuse_file(folder,
                  "it lists no requirements in python_env.yaml, conda.yaml or "
                  "requirements.txt; copy the whole folder, or write a requirements.txt");
    }
  }
  return needs;
}

} // namespace troupe::engine
