#include "test/fuzz/targets/target.hpp"

#include <unistd.h>

#include <fstream>
#include <iterator>

#include "engine/types/invariant.hpp"

namespace troupe::fuzz {
namespace {

struct own_folder {
  std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("troupe-fuzz-" + std::to_string(getpid()));

  own_folder() { std::filesystem::create_directories(path); }
  own_folder(const own_folder&) = delete;
  own_folder& operator=(const own_folder&) = delete;

  ~own_folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
};

} // namespace

std::size_t take_choice(std::string_view& bytes, std::size_t count) {
  if (bytes.empty()) {
    return 0;
  }
  const std::size_t choice = static_cast<unsigned char>(bytes.front()) % count;
  bytes.remove_prefix(1);
  return choice;
}

std::vector<std::string> examples_of(std::span<const reader> readers) {
  std::vector<std::string> seeds;
  for (const reader& each : readers) {
    seeds.push_back(static_cast<char>(seeds.size()) + std::string(each.example));
  }
  return seeds;
}

std::filesystem::path as_file(std::string_view name, std::string_view bytes) {
  static const own_folder folder;
  std::filesystem::path file = folder.path / name;
  // Cutting a file short would have the file system write it out first.
  std::filesystem::remove(file);
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

std::string contents_of(const std::filesystem::path& file) {
  std::ifstream input(file, std::ios::binary);
  invariant(input.is_open(), "a seed's file is there");
  return {std::istreambuf_iterator<char>(input), {}};
}

} // namespace troupe::fuzz
