#include "transport/hub/repository.hpp"

#include <fmt/core.h>

#include <map>
#include <optional>
#include <set>
#include <utility>

#include "transport/hub/blob_download.hpp"
#include "transport/hub/hub_client.hpp"
#include "transport/hub/manifests.hpp"
#include "transport/hub/repository_cache.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;
using engine::model_error;

/// A commit as far as the cache knows it. A file of which it knows nothing counts as absent.
class cached_commit : public file_source {
public:
  cached_commit(const repository_cache& cache, std::string commit)
      : cache_(cache), commit_(std::move(commit)) {}

  bool has(const std::string& name) override {
    if (fs::exists(cache_.snapshot(commit_) / name)) {
      return true;
    }
    if (!cache_.is_known_absent(commit_, name)) {
      unknown_.insert(name);
    }
    return false;
  }

  fs::path fetch(const std::vector<std::string>& /*names*/) override {
    return cache_.snapshot(commit_);
  }

  [[nodiscard]] const std::set<std::string>& unknown() const { return unknown_; }

private:
  const repository_cache& cache_;
  std::string commit_;
  std::set<std::string> unknown_;
};

/// A commit on the hub, which is asked about each file that the cache knows nothing of.
class hub_commit : public file_source {
public:
  hub_commit(hub_client& hub, const repository_cache& cache, const std::string& commit)
      : hub_(hub), cache_(cache), commit_(commit), cached_(cache, commit) {}

  bool has(const std::string& name) override {
    if (cached_.has(name) || to_download_.contains(name)) {
      return true;
    }
    if (!cached_.unknown().contains(name) || absent_.contains(name)) {
      return false;
    }
    auto file = hub_.describe(commit_, name);
    if (!file) {
      absent_.insert(name);
      return false;
    }
    to_download_.emplace(name, std::move(*file));
    return true;
  }

  fs::path fetch(const std::vector<std::string>& names) override {
    std::vector<remote_file> files;
    for (const auto& name : names) {
      if (auto entry = to_download_.extract(name)) {
        files.push_back(std::move(entry.mapped()));
      }
    }
    require_space(files);
    for (const auto& file : files) {
      download_blob(hub_, cache_, file);
      cache_.link(file);
    }
    return cache_.snapshot(commit_);
  }

  [[nodiscard]] const std::set<std::string>& absent() const { return absent_; }

private:
  void require_space(const std::vector<remote_file>& files) const {
    if (files.empty()) {
      return;
    }
    double needed = 0;
    for (const auto& file : files) {
      needed += static_cast<double>(bytes_missing(cache_, file));
    }
    const fs::path blobs = cache_.blob(files.front().hash).parent_path();
    fs::create_directories(blobs);
    const fs::space_info disk = fs::space(blobs);
    const auto available = static_cast<double>(disk.available);
    // Some network file systems report no size at all.
    if (disk.capacity > 0 && needed > available) {
      throw model_error(
          fmt::format("the download needs {:.2f} GB, but {} has {:.2f} GB free; make room, or set "
                      "HF_HOME to a larger disk",
                      needed / 1e9, blobs.string(), available / 1e9));
    }
  }

  hub_client& hub_;
  const repository_cache& cache_;
  std::string commit_;
  cached_commit cached_;
  std::map<std::string, remote_file> to_download_;
  std::set<std::string> absent_;
};

struct cached_model {
  model_folder folder;
  /// False if the commit may have files that the cache lacks and that would change an answer.
  bool is_settled = false;
};

/// Not every client records which files a commit lacks, and rare ones are not worth a slow start.
bool is_settled(const fs::path& snapshot, const std::set<std::string>& unknown) {
  return !unknown.contains(generation_config_file) && !unknown.contains(tokenizer_config_file) &&
         (!unknown.contains(chat_template_file) ||
          has_chat_template(snapshot / tokenizer_config_file));
}

/// Absent unless the cache has enough to serve from.
std::optional<cached_model> find_in_cache(const repository_cache& cache,
                                          const repository_reference& repository) {
  const auto commit = cache.commit_of(repository.revision);
  if (!commit) {
    return std::nullopt;
  }
  cached_commit files(cache, *commit);
  try {
    const model_folder folder = fetch_model_files(files, repository.id);
    if (folder.has_model && files.unknown().contains(tokenizer_file)) {
      return std::nullopt;
    }
    return cached_model{folder, is_settled(folder.path, files.unknown())};
  } catch (const model_error&) {
    // The hub may have what is lacking, and if not, the same error comes again.
    return std::nullopt;
  }
}

std::string find_commit(hub_client& hub, const repository_cache& cache,
                        const repository_reference& repository) {
  const auto known = cache.commit_of(repository.revision);
  if (known && (!repository.wants_newest || is_commit(repository.revision))) {
    return *known;
  }
  for (const char* name : {model_config_file, adapter_config_file}) {
    if (const auto file = hub.describe(repository.revision, name)) {
      return file->commit;
    }
  }
  throw model_error(fmt::format(
      "{} has no {} or {}; check the spelling, and that it is a model in Hugging Face's format",
      repository.id, model_config_file, adapter_config_file));
}

model_folder fetch_from_hub(hub_client& hub, const repository_cache& cache,
                            const repository_reference& repository) {
  const std::string commit = find_commit(hub, cache, repository);
  hub_commit files(hub, cache, commit);
  model_folder folder = fetch_model_files(files, repository.id);
  // Only now, so that an update that fails leaves the earlier revision in use.
  cache.note_absent(commit, files.absent());
  cache.note_commit(repository.revision, commit);
  return folder;
}

} // namespace

model_folder fetch_repository(const repository_reference& repository, const hub_settings& settings,
                              const progress_listener& on_progress) {
  const repository_cache cache(settings.cache, repository.id);
  const auto cached = find_in_cache(cache, repository);
  const bool wants_update = repository.wants_newest && !is_commit(repository.revision);
  if (cached && (settings.is_offline || (cached->is_settled && !wants_update))) {
    return cached->folder;
  }
  if (settings.is_offline) {
    throw model_error(
        fmt::format("{} is neither a folder here nor wholly cached (revision {}) in {}; unset "
                    "HF_HUB_OFFLINE to download it",
                    repository.id, repository.revision, settings.cache.string()));
  }
  const bool is_optional = cached && !wants_update;
  const auto patience = is_optional ? hub_client::patience::brief : hub_client::patience::full;
  hub_client hub(settings, repository.id, patience, on_progress);
  try {
    return fetch_from_hub(hub, cache, repository);
  } catch (const model_error& error) {
    const bool is_unavailable = dynamic_cast<const hub_unavailable*>(&error) != nullptr;
    if (!is_optional && !(cached && is_unavailable)) {
      throw;
    }
    on_progress({.state = download_progress::phase::falling_back,
                 .repository = repository.id,
                 .cause = error.what()});
    return cached->folder;
  }
}

} // namespace troupe::transport
