#include "transport/hub/repository_cache.hpp"

#include <fmt/core.h>

#include <fstream>
#include <random>
#include <system_error>

#include "transport/formats/manifests.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;

std::string folder_name(std::string_view repository) {
  std::string name = "models--" + std::string(repository);
  if (const auto slash = name.find('/'); slash != std::string::npos) {
    name.replace(slash, 1, "--");
  }
  return name;
}

/// Not by process id, which containers that share a cache may have in common.
fs::path temporary_beside(const fs::path& file) {
  return fmt::format("{}.{:08x}.tmp", file.string(), std::random_device()());
}

void write_if_possible(const fs::path& file, std::string_view text) {
  const fs::path temporary = temporary_beside(file);
  std::error_code ignored;
  fs::create_directories(file.parent_path(), ignored);
  if (std::ofstream(temporary) << text << std::flush) {
    fs::rename(temporary, file, ignored);
  }
  fs::remove(temporary, ignored);
}

} // namespace

repository_cache::repository_cache(const fs::path& cache, std::string_view repository)
    : folder_(cache / folder_name(repository)),
      locks_(cache / ".locks" / folder_name(repository)) {}

fs::path repository_cache::snapshot(const std::string& commit) const {
  return folder_ / "snapshots" / commit;
}

fs::path repository_cache::blob(const std::string& hash) const {
  return blobs() / hash;
}

fs::path repository_cache::partial_blob(const std::string& hash) const {
  return blob(hash + ".incomplete");
}

fs::path repository_cache::blob_lock(const std::string& hash) const {
  return locks_ / (hash + ".lock");
}

std::optional<std::string> repository_cache::commit_of(const std::string& revision) const {
  std::string commit = revision;
  if (!is_commit(commit)) {
    std::ifstream(folder_ / "refs" / revision) >> commit;
  }
  return is_commit(commit) ? std::optional(commit) : std::nullopt;
}

bool repository_cache::is_known_absent(const std::string& commit, const std::string& name) const {
  if (fs::exists(folder_ / ".no_exist" / commit / name)) {
    return true;
  }
  const auto names = listing(commit);
  return names && !names->contains(name);
}

std::set<std::string> repository_cache::absent_names(const std::string& commit) const {
  const fs::path markers = folder_ / ".no_exist" / commit;
  std::set<std::string> names;
  std::error_code ignored;
  for (const auto& entry : fs::recursive_directory_iterator(markers, ignored)) {
    const std::string name = entry.path().lexically_relative(markers);
    if (entry.is_regular_file(ignored) && is_contained_path(name)) {
      names.insert(name);
    }
  }
  return names;
}

std::optional<remote_file> repository_cache::linked_file(const std::string& commit,
                                                         const std::string& name) const {
  std::error_code failure;
  const std::string hash = fs::read_symlink(snapshot(commit) / name, failure).filename();
  const std::uint64_t size = fs::file_size(blob(hash), failure);
  if (failure || !is_blob_hash(hash)) {
    return std::nullopt;
  }
  return remote_file{name, commit, hash, size};
}

std::optional<std::set<std::string>> repository_cache::listing(const std::string& commit) const {
  std::ifstream own(folder_ / ".listings" / commit);
  if (!own) {
    return read_tree_listing(folder_ / "trees" / (commit + ".json"));
  }
  std::set<std::string> names;
  for (std::string name; std::getline(own, name);) {
    names.insert(name);
  }
  return names;
}

void repository_cache::link(const remote_file& file) const {
  const fs::path pointer = snapshot(file.commit) / file.name;
  const fs::path temporary = temporary_beside(pointer);
  fs::create_directories(pointer.parent_path());
  fs::create_symlink(blob(file.hash).lexically_relative(pointer.parent_path()), temporary);
  fs::rename(temporary, pointer);
}

void repository_cache::note_commit(const std::string& revision, const std::string& commit) const {
  if (commit_of(revision) != commit) {
    write_if_possible(folder_ / "refs" / revision, commit);
  }
}

void repository_cache::note_listing(const std::string& commit,
                                    const std::vector<std::string>& names) const {
  std::string lines;
  for (const std::string& name : names) {
    lines += name + "\n";
  }
  write_if_possible(folder_ / ".listings" / commit, lines);
}

void repository_cache::note_absent(const std::string& commit,
                                   const std::set<std::string>& names) const {
  for (const auto& name : names) {
    const fs::path marker = folder_ / ".no_exist" / commit / name;
    std::error_code ignored;
    fs::create_directories(marker.parent_path(), ignored);
    const std::ofstream empty_file(marker);
  }
}

} // namespace troupe::transport
