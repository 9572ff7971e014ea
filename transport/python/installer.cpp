#include "transport/python/installer.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "transport/console/one_line.hpp"
#include "transport/download/variables.hpp"
#include "transport/files/durable_file.hpp"
#include "transport/process/find_program.hpp"
#include "transport/python/run_to_end.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;

using variable_table = std::map<std::string, std::string>;

std::vector<std::string> words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

/// Installing runs code that came with the model, so uv gets what finds and builds packages, and
/// none of the node's own keys.
bool is_for_installer(std::string_view name) {
  constexpr auto names = std::to_array<std::string_view>(
      {"PATH", "HOME", "USER", "LANG", "TMPDIR", "NETRC", "LD_LIBRARY_PATH", "PKG_CONFIG_PATH",
       "CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS", "CUDA_HOME", "PYENV_ROOT", "PYENV_VERSION",
       "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"});
  return std::ranges::count(names, name) > 0 || name.starts_with("UV_") ||
         name.starts_with("XDG_") || name.starts_with("LC_") || name.starts_with("SSL_") ||
         name.ends_with("_PROXY") || name.ends_with("_proxy");
}

/// uv reads none of pip's settings, which are what most machines have.
void translate_pip_variables(variable_table& variables) {
  constexpr std::pair<const char*, const char*> translations[] = {
      {"PIP_INDEX_URL", "UV_INDEX_URL"},
      {"PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL"},
      {"PIP_TRUSTED_HOST", "UV_INSECURE_HOST"},
      {"PIP_CERT", "SSL_CERT_FILE"}};
  for (const auto& [theirs, ours] : translations) {
    if (const auto value = first_variable({theirs})) {
      variables.try_emplace(ours, *value);
    }
  }
  std::vector<std::string> links = words_of(first_variable({"PIP_FIND_LINKS"}).value_or(""));
  // pip passes over a missing folder, and uv stops at it.
  std::erase_if(links, [](const std::string& link) {
    std::error_code ignored;
    return link.find("://") == std::string::npos && !fs::exists(link, ignored);
  });
  if (!links.empty()) {
    variables.try_emplace("UV_FIND_LINKS", fmt::format("{}", fmt::join(links, ",")));
  }
}

/// MLflow installs its Pythons with pyenv, which hides all but the current one from PATH.
void add_pyenv_to_path(variable_table& variables, const std::string& version) {
  const fs::path versions = path_variable({"PYENV_ROOT"}, home_folder() / ".pyenv") / "versions";
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(versions, ignored)) {
    if (entry.path().filename().native().starts_with(version + ".")) {
      std::string& path = variables["PATH"];
      path += (path.empty() ? "" : ":") + (entry.path() / "bin").native();
    }
  }
}

variable_table installer_variables(const std::string& version) {
  variable_table variables{{"UV_NO_WRAP", "1"}};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    const std::size_t equals = assignment.find('=');
    if (equals != std::string_view::npos && is_for_installer(assignment.substr(0, equals))) {
      variables.emplace(assignment.substr(0, equals), assignment.substr(equals + 1));
    }
  }
  translate_pip_variables(variables);
  add_pyenv_to_path(variables, version);
  return variables;
}

/// uv draws its causes as a tree, over many lines.
std::string reason_of(const finished_run& run) {
  constexpr std::size_t max_bytes = 1500;
  constexpr auto drawing = std::to_array<std::string_view>({"error:", "×", "│", "├─▶", "╰─▶"});
  std::vector<std::string> words = words_of(run.output);
  std::erase_if(words, [&](const auto& word) { return std::ranges::count(drawing, word) > 0; });
  std::string reason = fmt::format("{}", fmt::join(words, " "));
  if (reason.size() > max_bytes) {
    reason.replace(max_bytes / 2, reason.size() - max_bytes, " ... ");
  }
  return reason.empty() ? "uv " + run.how : one_line(reason);
}

class uv_installer {
public:
  uv_installer(fs::path folder, std::string version, std::stop_token stop)
      : folder_(std::move(folder)),
        version_(std::move(version)),
        stop_(std::move(stop)),
        variables_(installer_variables(version_)) {}

  void make_environment() const {
    std::vector<std::string> arguments{"venv", "--no-project", folder_};
    if (!version_.empty()) {
      arguments.push_back("--python=" + version_);
    }
    if (const std::optional<std::string> reason = failure_of(std::move(arguments))) {
      // Another minor version would crash on pickled code, or misread it.
      throw std::runtime_error(fmt::format(
          "cannot get Python{0}; put one on PATH, or run `uv python install{0}`. uv says: {1}",
          version_.empty() ? "" : " " + version_, *reason));
    }
  }

  /// Returns the reason if it fails.
  [[nodiscard]] std::optional<std::string> try_install(const requirement_set& packages) const {
    std::vector<std::string> arguments{"pip", "install", "--python", folder_ / "bin/python"};
    arguments.push_back("--requirement=" + write("requirements.txt", packages.requirements));
    if (!packages.constraints.empty()) {
      arguments.push_back("--constraint=" + write("constraints.txt", packages.constraints));
    }
    if (packages.is_complete) {
      arguments.emplace_back("--no-deps");
    }
    if (packages.names_further_index() && !variables_.contains("UV_INDEX_STRATEGY")) {
      // The lines were written for pip, which goes on to PyPI when an index, such as PyTorch's, has
      // a package only in other versions.
      arguments.emplace_back("--index-strategy=unsafe-first-match");
    }
    return failure_of(std::move(arguments));
  }

private:
  /// Returns a name without spaces, since uv splits some options at them.
  [[nodiscard]] std::string write(const char* name, const std::vector<std::string>& lines) const {
    replace_file(folder_ / name, fmt::format("{}\n", fmt::join(lines, "\n")));
    return folder_.filename() / name;
  }

  [[nodiscard]] std::optional<std::string> failure_of(std::vector<std::string> arguments) const {
    const std::optional<fs::path> program = find_program("uv", "uv/bin");
    if (!program) {
      throw std::runtime_error(
          "building a Python environment takes uv, which is not installed; "
          "run `tools/install uv`, or put it on PATH");
    }
    arguments.insert(arguments.begin(), {"uv", "--quiet", "--color=never"});
    const finished_run run = run_to_end({.program = fs::absolute(*program),
                                         .arguments = std::move(arguments),
                                         .variables = variables_,
                                         .inherits_environment = false,
                                         .working_folder = folder_.parent_path(),
                                         .may_have_children = true},
                                        stop_);
    if (stop_.stop_requested()) {
      throw std::runtime_error("stopped while building a Python environment");
    }
    return run.has_succeeded ? std::nullopt : std::optional(reason_of(run));
  }

  fs::path folder_;
  std::string version_;
  std::stop_token stop_;
  variable_table variables_;
};

} // namespace

void install_environment(const fs::path& folder, const std::string& version,
                         requirement_set packages, const std::stop_token& stop) {
  const uv_installer uv(folder, version, stop);
  uv.make_environment();
  std::optional<std::string> reason = uv.try_install(packages);
  if (reason) {
    // PyPI has no build with a label such as `+cpu`, but has the same release without it.
    const std::vector<std::string> changed = packages.drop_local_versions();
    if (!changed.empty()) {
      spdlog::warn("cannot install {}, so trying without what follows the \"+\". uv says: {}",
                   one_line(fmt::format("{}", fmt::join(changed, ", "))), *reason);
      reason = uv.try_install(packages);
    }
  }
  if (reason) {
    throw std::runtime_error(fmt::format(
        "cannot install the Python requirements; correct them, or name a package index that has "
        "them in UV_INDEX_URL. uv says: {}",
        *reason));
  }
}

} // namespace troupe::transport
