#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "transport/hub/names.hpp"

namespace troupe::transport {

/// One repository's part of the Hugging Face cache, laid out as `huggingface_hub` has it:
///
///     blobs/HASH             a file's bytes; HASH.incomplete or HASH.chunks while they arrive
///     snapshots/COMMIT/NAME  a relative link to the blob
///     refs/REVISION          the commit of a branch or tag
///     .no_exist/COMMIT/NAME  says that the commit has no such file
///     trees/COMMIT.json      lists the commit's files; we only read it
///     .listings/COMMIT       our own list of them, one a line
///
/// Each change is one rename, so a reader never needs a lock.
class repository_cache {
public:
  repository_cache(const std::filesystem::path& cache, std::string_view repository);

  [[nodiscard]] std::filesystem::path snapshot(const std::string& commit) const;
  [[nodiscard]] std::filesystem::path blobs() const { return folder_ / "blobs"; }
  [[nodiscard]] std::filesystem::path blob(const std::string& hash) const;
  [[nodiscard]] std::filesystem::path partial_blob(const std::string& hash) const;
  /// Whoever writes the blob holds `flock` on this file.
  [[nodiscard]] std::filesystem::path blob_lock(const std::string& hash) const;

  [[nodiscard]] std::optional<std::string> commit_of(const std::string& revision) const;
  [[nodiscard]] bool is_known_absent(const std::string& commit, const std::string& name) const;
  [[nodiscard]] std::set<std::string> absent_names(const std::string& commit) const;
  /// Absent unless the snapshot has it as a link to a blob.
  [[nodiscard]] std::optional<remote_file> linked_file(const std::string& commit,
                                                       const std::string& name) const;
  /// Absent: no client has recorded which files the commit has.
  [[nodiscard]] std::optional<std::set<std::string>> listing(const std::string& commit) const;

  /// Puts a file whose blob is there into its snapshot.
  void link(const remote_file& file) const;

  // These only save later requests, so a cache that is read-only does without them.
  void note_commit(const std::string& revision, const std::string& commit) const;
  void note_absent(const std::string& commit, const std::set<std::string>& names) const;
  void note_listing(const std::string& commit, const std::vector<std::string>& names) const;

private:
  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

} // namespace troupe::transport
