#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::transport {

inline constexpr std::size_t most_model_files = 100'000;
inline constexpr std::size_t deepest_model_file = 32;

/// A folder, here or on a server. Names are relative to it.
class file_source {
public:
  virtual ~file_source() = default;

  virtual bool has(const std::string& name) = 0;
  /// Its files within this many levels of subfolders, and its empty folders with a final slash.
  virtual std::vector<std::string> list(std::size_t max_depth) = 0;
  /// Throws if files that it has would not fit on the disk.
  virtual void require_room(const std::vector<std::string>& /*names*/) {}
  /// Brings files that it has onto this machine, in the given order, and returns their folder.
  virtual std::filesystem::path fetch(const std::vector<std::string>& names) = 0;
};

/// A path that stays inside the folder it is joined to. Revisions are such paths too.
bool is_contained_path(std::string_view text);

/// The same, but it may end in a slash.
bool is_listable(std::string_view name);

std::size_t depth_of(std::string_view name);

} // namespace troupe::transport
