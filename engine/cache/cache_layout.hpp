#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace troupe::engine {

/// An evicted entry gets this ending first, so that it is never seen half removed.
inline constexpr auto evicted_ending = ".evicted";
/// An environment holds its own path, so it cannot be built aside and moved. It gets this file
/// last.
inline constexpr auto finished_mark = "finished";

/// A file or folder that is evicted as a whole.
struct cache_entry {
  std::filesystem::path path;
  /// The name under which its users lease it. Empty: they do not.
  std::string lease;
  /// Its writer holds `flock` on this file. Empty: there is none.
  std::filesystem::path writer_lock;
  /// It is of no use once its writer has gone.
  bool is_leftover = false;
  /// It is a Python environment, which `finished_mark` makes whole.
  bool is_environment = false;
};

/// Only what bears a name that Troupe gives, since the folder may hold a user's own files too.
std::vector<cache_entry> list_cache(const std::filesystem::path& root);

} // namespace troupe::engine
