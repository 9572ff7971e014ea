#include "transport/sources/resolve_model.hpp"

#include <fmt/core.h>

#include <system_error>
#include <utility>

#include "config/config_error.hpp"
#include "config/model_address.hpp"
#include "engine/cache/eviction.hpp"
#include "transport/console/status_line.hpp"
#include "transport/formats/local_folder.hpp"
#include "transport/formats/manifests.hpp"
#include "transport/hub/names.hpp"
#include "transport/hub/repository.hpp"
#include "transport/sources/archive.hpp"
#include "transport/sources/https_source.hpp"
#include "transport/sources/registry_source.hpp"
#include "transport/sources/s3_source.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;
using config::model_place;
using config::runtime_kind;
using engine::model_error;

/// Where a copy of an adapter keeps a base model that was a folder beside the original.
constexpr auto copied_base = ".base";
constexpr std::size_t longest_message = 2000;

/// False also where the path cannot be looked at, as in a working folder of another user.
bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool is_here(const fs::path& path) {
  std::error_code ignored;
  return is_folder(path) || fs::is_regular_file(path, ignored);
}

std::uint64_t bytes_of(const model_folder& folder) {
  std::uint64_t bytes = 0;
  for (const std::string& name : folder.names) {
    bytes += name.ends_with('/') ? 0 : fs::file_size(folder.path / name);
  }
  return bytes;
}

fs::path fetch_from(const std::string& address, const fetch_context& context) {
  switch (config::place_of_model(address)) {
    case model_place::s3:
      return fetch_from_s3(address, context);
    case model_place::https:
      return fetch_from_https(address, context);
    default:
      return fetch_from_registry(address, context);
  }
}

std::string subject_of_address(const std::string& address, std::optional<runtime_kind> runtime) {
  return fmt::format("address {} {}", runtime ? to_string(*runtime) : "any", address);
}

class model_resolver {
public:
  model_resolver(const model_request& request, const progress_listener& on_progress)
      : request_(request), on_progress_(on_progress) {}

  resolved_model resolve() && {
    const bool is_address = config::is_model_address(request_.model);
    const bool is_local = !is_address && !request_.commit && is_here(request_.model);
    const fs::path path = is_address ? fetch_address() : fs::path(request_.model);
    const model_folder named = is_address || is_local ? open_path(path) : open_id();
    add_to_layout(named, "");
    found_.path = path;
    found_.bytes = bytes_of(named);
    engine::model_source& source = found_.source;
    source = {.folder = named.path, .runtime = named.runtime, .reason = named.reason};
    if (named.file) {
      source.file = named.path / *named.file;
    }
    if (named.has_adapter) {
      source.adapter = named.path;
    }
    if (named.has_adapter && !named.has_model) {
      const model_folder base = open_base(named.path, is_local);
      found_.bytes += bytes_of(base);
      source.folder = base.path;
      source.runtime = base.runtime;
      source.reason = base.reason;
    }
    source.runtime = request_.wishes.runtime.value_or(source.runtime);
    return std::move(found_);
  }

private:
  fs::path fetch_address() {
    const std::string& address = request_.model;
    config::check_model_address(address);
    if (request_.spares_server) {
      if (const auto earlier = earlier_answer()) {
        return *earlier;
      }
      throw model_absent(shown_ + " is not in the cache");
    }
    const fetch_context context{store_, request_.wishes, on_progress_};
    try {
      fs::path path = fetch_from(address, context);
      note_address(store_, address, request_.wishes.runtime, path);
      return path;
    } catch (const source_unavailable& error) {
      const auto earlier = earlier_answer();
      if (!earlier) {
        throw;
      }
      on_progress_({.state = download_progress::phase::falling_back,
                    .repository = shown_,
                    .cause = error.what()});
      return *earlier;
    }
  }

  [[nodiscard]] std::optional<fs::path> earlier_answer() const {
    const auto path = store_.recall(subject_of_address(request_.model, request_.wishes.runtime));
    if (path) {
      store_.keep(*path);
    }
    return path && is_here(*path) ? std::optional<fs::path>(*path) : std::nullopt;
  }

  model_folder open_path(const fs::path& path) {
    store_.keep(path);
    if (is_folder(path)) {
      const bool is_typed = path == request_.model;
      return open_folder(path, is_typed ? "the folder " + shown_ : shown_, request_.wishes);
    }
    if (!is_model_file(path.native()) && is_packed(path)) {
      return open_folder(unpack_archive(path, shown_, store_, on_progress_),
                         "the archive " + shown_, request_.wishes);
    }
    model_wishes wishes = request_.wishes;
    wishes.file = path.filename();
    found_.layout.entry = wishes.file;
    // The file itself may be a link, as in the hub's cache, and its neighbours are beside that.
    const fs::path folder = fs::absolute(path).parent_path();
    return open_folder(folder, path == request_.model ? "the folder " + folder.string() : shown_,
                       wishes);
  }

  /// Many formats are zip files inside, and an engine of one's own may want just that.
  [[nodiscard]] bool is_packed(const fs::path& file) const {
    const std::string name = file.filename();
    const bool says_so =
        name.ends_with(".zip") || name.ends_with(".tgz") || name.find(".tar") != std::string::npos;
    return (says_so || request_.wishes.runtime != runtime_kind::command) && is_archive(file);
  }

  static model_folder open_folder(const fs::path& path, const std::string& label,
                                  const model_wishes& wishes) {
    local_folder files(fs::canonical(path));
    return fetch_model_files(files, label, wishes);
  }

  model_folder open_id() {
    const std::string& model = request_.model;
    const std::string name = model.substr(0, model.find('@'));
    repository_reference repository{.id = name.substr(0, name.find(':'))};
    if (!is_repository_id(repository.id) || (is_model_file(name) && depth_of(name) == 0)) {
      std::error_code failure;
      const char* const why =
          fs::exists(model, failure) ? "Not a regular file" : "No such file or directory";
      throw model_absent(fmt::format(
          "'{}' is neither a folder or file ({}) nor a Hugging Face id such as owner/name, nor an "
          "address that starts with s3://, https:// or models:/",
          shown_, failure ? failure.message() : why));
    }
    if (name != model) {
      repository.revision = model.substr(name.size() + 1);
      repository.wants_newest = true;
    }
    repository.revision = request_.commit.value_or(repository.revision);
    model_wishes wishes = request_.wishes;
    if (name != repository.id) {
      const std::string choice = name.substr(repository.id.size() + 1);
      (choice.find('.') == std::string::npos ? wishes.quantization : wishes.file) = choice;
    }
    model_folder folder = open_repository(repository, wishes);
    found_.commit = folder.path.filename();
    return folder;
  }

  model_folder open_repository(const repository_reference& repository, model_wishes wishes) {
    if (!is_contained_path(repository.revision)) {
      throw model_error(
          fmt::format("'{}' is not a revision; name a branch, tag or commit, as in {}@main",
                      repository.revision, repository.id));
    }
    if (wishes.runtime == runtime_kind::command && wishes.file.empty()) {
      // A whole repository may hold one model a dozen times. Any engine's needs are those of vLLM.
      wishes.runtime.reset();
      wishes.readers.llm_obstacle = [](const fs::path&) { return ""; };
    }
    model_folder folder = fetch_repository(repository, hub_settings_from_environment(), wishes,
                                           on_progress_, request_.lender);
    found_.repositories.push_back({repository.id, folder.path.filename(), folder.names});
    return folder;
  }

  model_folder open_base(const fs::path& adapter, bool may_be_local) {
    try {
      model_folder base = find_base(adapter, may_be_local);
      if (base.has_adapter) {
        throw model_error(
            fmt::format("{} is an adapter too; merge one of the two first", base.path.string()));
      }
      if (!base.has_model) {
        throw model_error(fmt::format(
            "{} is no LLM in safetensors; merge the adapter into it first", base.path.string()));
      }
      return base;
    } catch (const model_error& error) {
      throw model_error(fmt::format("the base of the adapter {}: {}", shown_, error.what()));
    }
  }

  /// An adapter from elsewhere may not name a folder: a stranger would be choosing what we read.
  model_folder find_base(const fs::path& adapter, bool may_be_local) {
    const adapter_base base = read_adapter_base(adapter / adapter_config_file);
    for (const fs::path& folder :
         {adapter / copied_base, fs::path(base.model), adapter / base.model}) {
      if (may_be_local && is_folder(folder)) {
        model_folder local = open_folder(folder, "the folder " + folder.string(), request_.wishes);
        add_to_layout(local, copied_base);
        return local;
      }
    }
    if (!is_repository_id(base.model)) {
      throw model_error(fmt::format(
          "'{}' is not {}a Hugging Face id; correct base_model_name_or_path in a local copy of {}",
          base.model, may_be_local ? "a folder or " : "", adapter_config_file));
    }
    return open_repository({.id = base.model, .revision = base.revision.value_or("main")},
                           request_.wishes);
  }

  void add_to_layout(const model_folder& folder, const fs::path& place) {
    for (const std::string& name : folder.names) {
      found_.layout.files[place / name] = folder.path / name;
    }
  }

  const model_request& request_;
  const progress_listener& on_progress_;
  std::string shown_ = config::shown_model(request_.model);
  model_store store_ = model_store::in_cache(request_.lease);
  resolved_model found_;
};

std::string_view way_out_for(const std::string& model) {
  if (config::is_model_address(model)) {
    return "; TROUPE_CACHE_DIR moves the cache";
  }
  return is_here(model) ? "" : "; HF_HOME moves the cache";
}

} // namespace

resolved_model resolve_model(const model_request& request, const progress_listener& on_progress) {
  const progress_listener listener = on_progress ? on_progress : [](const download_progress&) {};
  try {
    return model_resolver(request, listener).resolve();
  } catch (const model_absent& error) {
    throw model_absent(printable(error.what(), longest_message));
  } catch (const engine::disk_full& error) {
    throw engine::disk_full(printable(error.what(), longest_message));
  } catch (const model_error& error) {
    throw model_error(printable(error.what(), longest_message));
  } catch (const config::config_error& error) {
    throw model_error("the model is refused: " + printable(error.what(), longest_message));
  } catch (const fs::filesystem_error& error) {
    const auto message = fmt::format("cannot use {}: {}{}", error.path1().string(),
                                     error.code().message(), way_out_for(request.model));
    throw model_error(printable(message, longest_message));
  }
}

void note_address(const model_store& store, const std::string& address,
                  std::optional<runtime_kind> runtime, const fs::path& path) {
  store.note(subject_of_address(address, runtime), path);
}

} // namespace troupe::transport
