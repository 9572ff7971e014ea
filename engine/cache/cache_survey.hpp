#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <utility>
#include <vector>

#include "engine/cache/cache_layout.hpp"

namespace troupe::engine {

/// What the entries of a cache take on disk, and in which order they should go. A model's folders
/// are hard links to its blobs, so a file counts once, and is gone only with its last name.
class cache_survey {
public:
  /// A device and an inode.
  using file_id = std::pair<dev_t, ino_t>;

  struct item {
    cache_entry entry;
    dev_t device = 0;
    bool is_folder = false;
    /// A blob is used whenever a folder that links it is.
    std::filesystem::file_time_type last_use;
    std::vector<file_id> files;
  };

  explicit cache_survey(const std::vector<cache_entry>& entries);

  /// The least recently used first, and a blob after the folders that link it.
  [[nodiscard]] const std::vector<item>& items() const { return items_; }
  /// Of all that has not been struck.
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

  /// Removing such a blob would free nothing, and the next start would fetch it again.
  [[nodiscard]] bool is_linked_by_a_folder(const item& blob) const;
  /// Notes that it is gone, and returns the bytes that this has freed.
  std::uint64_t strike(const item& gone);

private:
  struct file_facts {
    std::uint64_t bytes = 0;
    std::size_t names = 0;
    std::size_t names_in_folders = 0;
    std::filesystem::file_time_type last_use = std::filesystem::file_time_type::min();
  };

  void add(const cache_entry& entry);
  void count(item& owner, file_id file, std::uint64_t size);

  std::vector<item> items_;
  std::map<file_id, file_facts> files_;
  std::uint64_t bytes_ = 0;
};

} // namespace troupe::engine
