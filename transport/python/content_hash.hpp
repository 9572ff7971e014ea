#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace troupe::transport {

struct tree_contents {
  std::string hash;
  std::uint64_t bytes = 0;
};

/// Of a file, or of the names and contents of all files under a folder, wherever that is. Throws
/// `std::filesystem::filesystem_error`.
tree_contents contents_of_tree(const std::filesystem::path& root);

} // namespace troupe::transport
