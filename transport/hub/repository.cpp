#include "transport/hub/repository.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "transport/formats/local_folder.hpp"
#include "transport/formats/manifests.hpp"
#include "transport/hub/blob_download.hpp"
#include "transport/hub/hub_client.hpp"
#include "transport/hub/repository_cache.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;
using engine::model_error;

template <class Names>
std::vector<std::string> names_within(const Names& names, std::size_t max_depth) {
  std::vector<std::string> kept;
  std::ranges::copy_if(names, std::back_inserter(kept), [&](const std::string& name) {
    return is_contained_path(name) && depth_of(name) <= max_depth;
  });
  return kept;
}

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

  std::vector<std::string> list(std::size_t max_depth) override {
    const auto listing = cache_.listing(commit_);
    if (!listing) {
      unknown_.insert("the listing");
      const fs::path snapshot = cache_.snapshot(commit_);
      return fs::exists(snapshot) ? local_folder(snapshot).list(max_depth)
                                  : std::vector<std::string>();
    }
    return names_within(*listing, max_depth);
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
  hub_commit(hub_client& hub, const repository_cache& cache, const std::string& commit,
             const progress_listener& on_progress)
      : hub_(hub),
        cache_(cache),
        commit_(commit),
        on_progress_(on_progress),
        cached_(cache, commit) {}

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

  std::vector<std::string> list(std::size_t max_depth) override {
    if (cache_.listing(commit_)) {
      return cached_.list(max_depth);
    }
    const commit_listing listing = hub_.list(commit_);
    cache_.note_listing(commit_, listing.names);
    return names_within(listing.names, max_depth);
  }

  void require_room(const std::vector<std::string>& names) override {
    require_room_for(cache_, yet_to_download(names));
  }

  fs::path fetch(const std::vector<std::string>& names) override {
    obtain_files(cache_, yet_to_download(names), hub_.supply(), on_progress_);
    for (const auto& name : names) {
      to_download_.erase(name);
    }
    return cache_.snapshot(commit_);
  }

  [[nodiscard]] const std::set<std::string>& absent() const { return absent_; }

private:
  [[nodiscard]] std::vector<remote_file> yet_to_download(
      const std::vector<std::string>& names) const {
    std::vector<remote_file> files;
    for (const auto& name : names) {
      if (const auto entry = to_download_.find(name); entry != to_download_.end()) {
        files.push_back(entry->second);
      }
    }
    return files;
  }

  hub_client& hub_;
  const repository_cache& cache_;
  std::string commit_;
  const progress_listener& on_progress_;
  cached_commit cached_;
  std::map<std::string, remote_file> to_download_;
  std::set<std::string> absent_;
};

struct cached_model {
  model_folder folder;
  /// False if the commit may have files that the cache lacks and that would change an answer.
  bool is_settled = false;
};

/// Not every client records which files a commit lacks, and an LLM's rare ones are not worth a slow
/// start.
bool is_settled(const model_folder& folder, const std::set<std::string>& unknown) {
  if (folder.runtime != config::runtime_kind::troupe) {
    return unknown.empty();
  }
  return !unknown.contains(generation_config_file) && !unknown.contains(tokenizer_config_file) &&
         (!unknown.contains(chat_template_file) ||
          has_chat_template(folder.path / tokenizer_config_file));
}

/// Whether it might answer otherwise than the whole commit would, and nobody notice.
bool may_mislead(const model_folder& folder, const std::set<std::string>& unknown) {
  if (folder.runtime == config::runtime_kind::onnx) {
    return std::ranges::any_of(unknown, [](const std::string& name) {
      return name == modules_file || name == tokenizer_config_file ||
             name.ends_with(model_config_file);
    });
  }
  return folder.has_model && unknown.contains(tokenizer_file);
}

/// Absent unless the cache has enough to serve from.
std::optional<cached_model> find_in_cache(const repository_cache& cache,
                                          const repository_reference& repository,
                                          const model_wishes& wishes) {
  const auto commit = cache.commit_of(repository.revision);
  if (!commit) {
    return std::nullopt;
  }
  cached_commit files(cache, *commit);
  try {
    const model_folder folder = fetch_model_files(files, repository.id, wishes);
    if (may_mislead(folder, files.unknown())) {
      return std::nullopt;
    }
    return cached_model{folder, is_settled(folder, files.unknown())};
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
  const commit_listing listing = hub.list(repository.revision);
  cache.note_listing(listing.commit, listing.names);
  return listing.commit;
}

model_folder fetch_from_hub(hub_client& hub, const repository_cache& cache,
                            const repository_reference& repository, const model_wishes& wishes,
                            const progress_listener& on_progress) {
  const std::string commit = find_commit(hub, cache, repository);
  hub_commit files(hub, cache, commit, on_progress);
  model_folder folder = fetch_model_files(files, repository.id, wishes);
  // Only now, so that an update that fails leaves the earlier revision in use.
  cache.note_absent(commit, files.absent());
  cache.note_commit(repository.revision, commit);
  return folder;
}

} // namespace

model_folder fetch_repository(const repository_reference& repository, const hub_settings& settings,
                              const model_wishes& wishes, const progress_listener& on_progress,
                              const repository_lender& lender) {
  const repository_cache cache(settings.cache, repository.id);
  auto cached = find_in_cache(cache, repository, wishes);
  if (lender && !(cached && cached->is_settled)) {
    lender(repository, cache);
    cached = find_in_cache(cache, repository, wishes);
  }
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
  const bool is_optional =
      cached && !wants_update && cached->folder.runtime == config::runtime_kind::troupe;
  const auto patience = is_optional ? hub_client::patience::brief : hub_client::patience::full;
  hub_client hub(settings, repository.id, patience, on_progress);
  try {
    return fetch_from_hub(hub, cache, repository, wishes, on_progress);
  } catch (const model_error& error) {
    const bool is_unavailable = dynamic_cast<const source_unavailable*>(&error) != nullptr;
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
