#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "test/support/models.hpp"

namespace troupe::test {

class scratch : public temporary_folder {
public:
  /// Makes the file's subfolders too.
  void put(const std::string& name, const std::string& content) const {
    std::filesystem::create_directories((path() / name).parent_path());
    write(name, content);
  }
};

inline std::string content_of(const std::filesystem::path& file) {
  std::ostringstream text;
  text << std::ifstream(file, std::ios::binary).rdbuf();
  return text.str();
}

} // namespace troupe::test
