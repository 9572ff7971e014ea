#include "transport/python/content_hash.hpp"

#include <set>

#include "config/sha256.hpp"
#include "transport/download/blob_file.hpp"

namespace troupe::transport {

tree_contents contents_of_tree(const std::filesystem::path& root) {
  std::set<std::filesystem::path> files;
  if (std::filesystem::is_directory(root)) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
      // Whoever imports a file leaves these behind.
      if (entry.is_regular_file() && entry.path().parent_path().filename() != "__pycache__") {
        files.insert(entry.path());
      }
    }
  } else {
    files.insert(root);
  }

  std::string listing;
  std::uint64_t bytes = 0;
  for (const std::filesystem::path& file : files) {
    listing += hash_of_file(file, [](std::uint64_t /*bytes_read*/) {});
    listing += file.lexically_relative(root).native() + '\0';
    bytes += std::filesystem::file_size(file);
  }
  return {config::sha256_hex(listing), bytes};
}

} // namespace troupe::transport
