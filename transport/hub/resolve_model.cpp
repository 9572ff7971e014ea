#include "transport/hub/resolve_model.hpp"

#include <fmt/core.h>

#include <system_error>
#include <utility>

#include "transport/console/status_line.hpp"
#include "transport/hub/manifests.hpp"
#include "transport/hub/model_files.hpp"
#include "transport/hub/names.hpp"
#include "transport/hub/repository.hpp"
#include "transport/hub/settings.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;
using engine::model_error;

class local_folder : public file_source {
public:
  explicit local_folder(fs::path path) : path_(std::move(path)) {}

  bool has(const std::string& name) override { return fs::is_regular_file(path_ / name); }
  fs::path fetch(const std::vector<std::string>& /*names*/) override { return path_; }

private:
  fs::path path_;
};

/// False also where the path cannot be looked at, as in a working folder of another user.
bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

model_folder open_folder(const fs::path& path) {
  local_folder files(fs::canonical(path));
  return fetch_model_files(files, "the folder " + path.string());
}

model_folder open_repository(const repository_reference& repository,
                             const progress_listener& on_progress) {
  if (!is_contained_path(repository.revision)) {
    throw model_error(
        fmt::format("'{}' is not a revision; name a branch, tag or commit, as in {}@main",
                    repository.revision, repository.id));
  }
  return fetch_repository(repository, hub_settings_from_environment(), on_progress);
}

repository_reference parse_reference(std::string_view model) {
  std::error_code failure;
  if (fs::exists(model, failure)) {
    throw model_error(fmt::format(
        "{} is a file; give the folder with config.json and the safetensors files", model));
  }
  const auto at_sign = model.find('@');
  repository_reference repository{.id = std::string(model.substr(0, at_sign))};
  if (!is_repository_id(repository.id)) {
    throw model_error(
        fmt::format("'{}' is neither a folder ({}) nor a Hugging Face id such as owner/name", model,
                    failure ? failure.message() : "No such file or directory"));
  }
  if (at_sign != std::string_view::npos) {
    repository.revision = model.substr(at_sign + 1);
    repository.wants_newest = true;
  }
  return repository;
}

/// An adapter from the hub may not name a folder: a stranger would be choosing what we read.
model_folder open_base(const fs::path& adapter, bool may_be_local,
                       const progress_listener& on_progress) {
  const adapter_base base = read_adapter_base(adapter / adapter_config_file);
  for (const fs::path& folder : {fs::path(base.model), adapter / base.model}) {
    if (may_be_local && is_folder(folder)) {
      return open_folder(folder);
    }
  }
  if (!is_repository_id(base.model)) {
    throw model_error(fmt::format(
        "'{}' is not {}a Hugging Face id; correct base_model_name_or_path in a local copy of {}",
        base.model, may_be_local ? "a folder or " : "", adapter_config_file));
  }
  return open_repository({.id = base.model, .revision = base.revision.value_or("main")},
                         on_progress);
}

engine::model_source resolve(std::string_view model, const progress_listener& on_progress) {
  const bool is_local = is_folder(model);
  const model_folder named =
      is_local ? open_folder(model) : open_repository(parse_reference(model), on_progress);
  if (named.has_model) {
    return {.folder = named.path,
            .adapter = named.has_adapter ? std::optional(named.path) : std::nullopt};
  }
  try {
    const model_folder base = open_base(named.path, is_local, on_progress);
    if (base.has_adapter) {
      throw model_error(
          fmt::format("{} is an adapter too; merge one of the two first", base.path.string()));
    }
    return {.folder = base.path, .adapter = named.path};
  } catch (const model_error& error) {
    throw model_error(fmt::format("the base of the adapter {}: {}", model, error.what()));
  }
}

} // namespace

engine::model_source resolve_model(std::string_view model, const progress_listener& on_progress) {
  constexpr std::size_t longest_message = 2000;
  try {
    return resolve(
        model, on_progress ? on_progress : [](const download_progress&) {});
  } catch (const model_error& error) {
    throw model_error(printable(error.what(), longest_message));
  } catch (const fs::filesystem_error& error) {
    const std::string_view way_out = is_folder(model) ? "" : "; HF_HOME moves the cache";
    const auto message =
        fmt::format("cannot use {}: {}{}", error.path1().string(), error.code().message(), way_out);
    throw model_error(printable(message, longest_message));
  }
}

} // namespace troupe::transport
