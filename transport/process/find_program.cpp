#include "transport/process/find_program.hpp"

#include <unistd.h>

#include <cstdlib>
#include <sstream>
#include <vector>

namespace troupe::transport {

std::optional<std::filesystem::path> find_program(const std::string& name,
                                                  const std::filesystem::path& installed) {
  std::error_code error;
  std::vector<std::filesystem::path> candidates;
  if (name.find('/') != std::string::npos) {
    candidates.emplace_back(name);
  } else {
    if (!installed.empty()) {
      const auto home = std::filesystem::read_symlink("/proc/self/exe", error).parent_path();
      candidates.push_back(home / installed / name);
    }
    const char* path = std::getenv("PATH");
    std::istringstream folders(path != nullptr ? path : "");
    for (std::string folder; std::getline(folders, folder, ':');) {
      if (!folder.empty()) {
        candidates.push_back(std::filesystem::path(folder) / name);
      }
    }
  }
  for (const std::filesystem::path& file : candidates) {
    if (std::filesystem::is_regular_file(file, error) && ::access(file.c_str(), X_OK) == 0) {
      return file;
    }
  }
  return std::nullopt;
}

} // namespace troupe::transport
