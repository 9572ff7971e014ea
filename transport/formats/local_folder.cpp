#include "transport/formats/local_folder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <system_error>

#include "engine/types/model_source.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;

/// These come and go, and would make two copies of one model differ.
bool is_litter(const std::string& name) {
  return name == ".git" || name == ".cache" || name == "__pycache__" || name == ".DS_Store" ||
         name == "__MACOSX" || name.starts_with("._");
}

} // namespace

bool local_folder::has(const std::string& name) {
  return fs::is_regular_file(path_ / name);
}

std::vector<std::string> local_folder::list(std::size_t max_depth) {
  std::vector<std::string> names;
  fs::recursive_directory_iterator entry(path_, fs::directory_options::follow_directory_symlink |
                                                    fs::directory_options::skip_permission_denied);
  for (std::size_t count = 1; entry != end(entry); ++entry, ++count) {
    const bool is_skipped = is_litter(entry->path().filename());
    if (is_skipped || static_cast<std::size_t>(entry.depth()) >= max_depth) {
      entry.disable_recursion_pending();
    }
    if (count > most_model_files) {
      throw engine::model_error(
          fmt::format("{} holds more than {} files; give the folder of the model alone",
                      path_.string(), most_model_files));
    }
    if (is_skipped) {
      continue;
    }
    const std::string name = entry->path().lexically_relative(path_);
    std::error_code ignored;
    if (entry->is_regular_file(ignored)) {
      names.push_back(name);
    } else if (entry->is_directory(ignored) && fs::is_empty(*entry, ignored)) {
      names.push_back(name + "/");
    }
  }
  std::ranges::sort(names);
  return names;
}

} // namespace troupe::transport
