#include "transport/python/content_hash.hpp"

#include <array>
#include <set>

#include <fmt/format.h>
#include <openssl/sha.h>

#include "transport/download/blob_file.hpp"

namespace troupe::transport {

std::string hash_of_text(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> sum{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), sum.data());
  return fmt::format("{:02x}", fmt::join(sum, ""));
}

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
  return {hash_of_text(listing), bytes};
}

} // namespace troupe::transport
