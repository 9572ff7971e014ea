#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "transport/download/blob_file.hpp"

// A download in the making is one of two files. NAME.incomplete is valid up to its length, which is
// what `huggingface_hub` takes for granted of such a file. NAME.chunks has holes:
//
//     the file's bytes | zeros up to a page | a mark | the chunk size | each chunk's valid bytes
//
// Without that ending it too is valid up to its length. So one becomes the other by a rename, and a
// kill between any two steps loses nothing. All here throws `std::filesystem::filesystem_error`.

namespace troupe::transport {

/// From 4 to 64 MiB: enough of them to keep all connections busy, and each worth its round trip.
std::uint64_t chunk_bytes_for(std::uint64_t size);

std::filesystem::path chunks_beside(const std::filesystem::path& incomplete);

/// What a download of a file of this size has so far, in either form.
std::uint64_t bytes_downloaded(const std::filesystem::path& incomplete, std::uint64_t size);

/// How much more of the disk it will take. Bytes that came after the last record are fetched
/// again, but have their room already.
std::uint64_t room_to_finish(const std::filesystem::path& incomplete, std::uint64_t size);

/// A file whose chunks arrive in any order. Threads may work on different chunks at once.
class chunk_file {
public:
  struct stretch {
    std::uint64_t first = 0;
    std::uint64_t end = 0;
  };

  /// Goes on from whichever form has more, and leaves no `incomplete`.
  chunk_file(std::filesystem::path incomplete, std::uint64_t size);

  [[nodiscard]] std::size_t chunks() const { return valid_.size(); }
  /// What the chunk has not recorded, which is its end.
  [[nodiscard]] stretch missing(std::size_t chunk) const;

  void write(std::uint64_t offset, std::string_view bytes) const { file_.write(offset, bytes); }
  /// Notes that the chunk is valid up to this offset of the file, once that is true on the disk.
  void record(std::size_t chunk, std::uint64_t end);

  /// Makes it `incomplete` again, when no chunk lacks anything.
  void finish() const;

private:
  std::filesystem::path incomplete_;
  std::uint64_t size_;
  std::uint64_t chunk_bytes_;
  blob_file file_;
  std::vector<std::uint64_t> valid_;
};

} // namespace troupe::transport
