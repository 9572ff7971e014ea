#include "transport/download/chunk_file.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <numeric>
#include <optional>
#include <span>
#include <utility>

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;

using word_list = std::vector<std::uint64_t>;

constexpr std::uint64_t chunk_mark = 0x316b6e7568637274;
constexpr std::uint64_t leading_words = 2;
constexpr std::uint64_t word_bytes = sizeof(std::uint64_t);

std::uint64_t units_in(std::uint64_t bytes, std::uint64_t unit) {
  return (bytes / unit) + (bytes % unit == 0 ? 0 : 1);
}

/// On a page, so that no word lies across two sectors.
std::uint64_t start_of_ending(std::uint64_t size) {
  constexpr std::uint64_t page = 4096;
  return units_in(size, page) * page;
}

std::string_view bytes_of_words(std::span<const std::uint64_t> words) {
  return {reinterpret_cast<const char*>(words.data()), words.size_bytes()};
}

std::uint64_t length_or_zero(const fs::path& file) {
  std::error_code failure;
  const std::uint64_t length = fs::file_size(file, failure);
  return failure ? 0 : length;
}

/// Each chunk's valid bytes. Absent unless the file has a sound ending.
std::optional<word_list> read_ending(const fs::path& file, std::uint64_t size) {
  const std::uint64_t chunk_bytes = chunk_bytes_for(size);
  word_list words(leading_words + units_in(size, chunk_bytes));
  const std::uint64_t ending_bytes = words.size() * word_bytes;
  std::ifstream input(file, std::ios::binary);
  input.seekg(static_cast<std::streamoff>(start_of_ending(size)));
  input.read(reinterpret_cast<char*>(words.data()), static_cast<std::streamsize>(ending_bytes));
  if (!input || length_or_zero(file) != start_of_ending(size) + ending_bytes ||
      words[0] != chunk_mark || words[1] != chunk_bytes) {
    return std::nullopt;
  }
  words.erase(words.begin(), words.begin() + leading_words);
  for (std::size_t chunk = 0; chunk < words.size(); ++chunk) {
    if (words[chunk] > std::min(chunk_bytes, size - (chunk * chunk_bytes))) {
      return std::nullopt;
    }
  }
  return words;
}

/// Of a file without an ending. One that is too long is of no use.
std::uint64_t valid_start(const fs::path& file, std::uint64_t size) {
  const std::uint64_t length = length_or_zero(file);
  return length <= size ? length : 0;
}

std::uint64_t bytes_in_chunks(const fs::path& file, std::uint64_t size) {
  const auto valid = length_or_zero(file) > size ? read_ending(file, size) : std::nullopt;
  return valid ? std::reduce(valid->begin(), valid->end()) : valid_start(file, size);
}

/// Both are there if another client has had a go since.
fs::path take_the_fuller(const fs::path& incomplete, std::uint64_t size) {
  fs::path chunks = chunks_beside(incomplete);
  if (valid_start(incomplete, size) > bytes_in_chunks(chunks, size)) {
    fs::rename(incomplete, chunks);
  }
  fs::remove(incomplete);
  return chunks;
}

} // namespace

std::uint64_t chunk_bytes_for(std::uint64_t size) {
  constexpr std::uint64_t mebibyte = 1U << 20U;
  constexpr std::uint64_t usual_chunks = 32;
  // It bounds the ending, whatever size a server announces.
  constexpr std::uint64_t most_chunks = 1U << 16U;
  const std::uint64_t usual =
      std::clamp<std::uint64_t>(units_in(size, usual_chunks * mebibyte), 4, 64);
  return std::max(usual, units_in(size, most_chunks * mebibyte)) * mebibyte;
}

fs::path chunks_beside(const fs::path& incomplete) {
  return fs::path(incomplete).replace_extension(".chunks");
}

std::uint64_t bytes_downloaded(const fs::path& incomplete, std::uint64_t size) {
  return std::max(valid_start(incomplete, size), bytes_in_chunks(chunks_beside(incomplete), size));
}

std::uint64_t room_to_finish(const fs::path& incomplete, std::uint64_t size) {
  struct stat facts {};
  const bool has_chunks = ::stat(chunks_beside(incomplete).c_str(), &facts) == 0;
  const std::uint64_t taken = has_chunks ? static_cast<std::uint64_t>(facts.st_blocks) * 512 : 0;
  return size - std::clamp(taken, bytes_downloaded(incomplete, size), size);
}

chunk_file::chunk_file(fs::path incomplete, std::uint64_t size)
    : incomplete_(std::move(incomplete)),
      size_(size),
      chunk_bytes_(chunk_bytes_for(size)),
      file_(take_the_fuller(incomplete_, size)) {
  if (std::optional<word_list> recorded = read_ending(file_.path(), size)) {
    valid_ = std::move(*recorded);
    return;
  }
  const std::uint64_t start = valid_start(file_.path(), size);
  for (std::uint64_t first = 0; first < size; first += chunk_bytes_) {
    valid_.push_back(std::min(start - std::min(start, first), chunk_bytes_));
  }
  word_list ending = valid_;
  ending.insert(ending.begin(), {chunk_mark, chunk_bytes_});
  // The ending must not reach the disk before the bytes that it vouches for, nor a hole before it.
  file_.cut_to(start);
  file_.sync();
  file_.write(start_of_ending(size), bytes_of_words(ending));
  file_.sync();
}

chunk_file::stretch chunk_file::missing(std::size_t chunk) const {
  const std::uint64_t first = chunk * chunk_bytes_;
  return {first + valid_[chunk], std::min(first + chunk_bytes_, size_)};
}

void chunk_file::record(std::size_t chunk, std::uint64_t end) {
  const std::uint64_t valid = end - (chunk * chunk_bytes_);
  if (valid == valid_[chunk]) {
    return;
  }
  file_.sync();
  file_.write(start_of_ending(size_) + ((leading_words + chunk) * word_bytes),
              bytes_of_words({&valid, 1}));
  valid_[chunk] = valid;
}

void chunk_file::finish() const {
  file_.cut_to(size_);
  file_.sync();
  fs::rename(file_.path(), incomplete_);
}

} // namespace troupe::transport
