#include "engine/cache/cache_survey.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>

namespace troupe::engine {
namespace {

namespace fs = std::filesystem;

/// A download in chunks is a file with holes, whose length says nothing.
std::uint64_t bytes_on_disk(const struct stat& facts) {
  return static_cast<std::uint64_t>(facts.st_blocks) * 512;
}

template <class Visitor>
void visit_tree(const fs::path& folder, const Visitor& visit) {
  std::error_code failure;
  for (fs::recursive_directory_iterator each(folder, failure); each != end(each);
       each.increment(failure)) {
    if (struct stat facts{}; lstat(each->path().c_str(), &facts) == 0) {
      visit(facts);
    }
  }
}

/// It has tens of thousands of files, so it is measured once and its mark keeps the sum.
std::uint64_t bytes_of_environment(const fs::path& folder) {
  std::uint64_t bytes = 0;
  if (!(std::ifstream(folder / finished_mark) >> bytes)) {
    visit_tree(folder, [&](const struct stat& facts) { bytes += bytes_on_disk(facts); });
    // Opened for reading too, so that a mark that has just been removed is not made again.
    std::fstream(folder / finished_mark, std::ios::in | std::ios::out) << bytes << '\n';
  }
  return bytes;
}

} // namespace

cache_survey::cache_survey(const std::vector<cache_entry>& entries) {
  for (const cache_entry& entry : entries) {
    add(entry);
  }
  for (item& each : items_) {
    if (!each.is_folder) {
      each.last_use = files_.at(each.files.front()).last_use;
    }
  }
  std::ranges::sort(items_, {},
                    [](const item& each) { return std::pair(each.last_use, !each.is_folder); });
}

bool cache_survey::is_linked_by_a_folder(const item& blob) const {
  return !blob.is_folder && files_.at(blob.files.front()).names_in_folders > 0;
}

std::uint64_t cache_survey::strike(const item& gone) {
  std::uint64_t freed = 0;
  for (const file_id& id : gone.files) {
    file_facts& file = files_.at(id);
    file.names_in_folders -= gone.is_folder ? 1 : 0;
    freed += --file.names == 0 ? file.bytes : 0;
  }
  bytes_ -= freed;
  return freed;
}

void cache_survey::add(const cache_entry& entry) {
  struct stat own {};
  // On an overlay, only folders tell the device that they share.
  struct stat parent {};
  std::error_code gone;
  const auto written = fs::last_write_time(entry.path, gone);
  if (gone || lstat(entry.path.c_str(), &own) != 0 ||
      stat(entry.path.parent_path().c_str(), &parent) != 0) {
    return;
  }
  item& added = items_.emplace_back(item{entry, parent.st_dev, S_ISDIR(own.st_mode), written});
  if (entry.is_environment && !entry.is_leftover) {
    count(added, {own.st_dev, own.st_ino}, bytes_of_environment(entry.path));
    return;
  }
  const auto count_file = [&](const struct stat& facts) {
    count(added, {facts.st_dev, facts.st_ino}, bytes_on_disk(facts));
  };
  count_file(own);
  if (added.is_folder) {
    visit_tree(entry.path, count_file);
  }
}

void cache_survey::count(item& owner, file_id file, std::uint64_t size) {
  file_facts& facts = files_[file];
  if (facts.names++ == 0) {
    facts.bytes = size;
    bytes_ += size;
  }
  facts.names_in_folders += owner.is_folder ? 1 : 0;
  facts.last_use = std::max(facts.last_use, owner.last_use);
  owner.files.push_back(file);
}

} // namespace troupe::engine
