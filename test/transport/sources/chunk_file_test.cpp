#include "transport/download/chunk_file.hpp"

#include <catch2/catch.hpp>

#include "test/transport/sources/scratch.hpp"

namespace troupe::transport {
namespace {

/// Of two whole chunks and a short one.
struct file_in_chunks {
  static constexpr std::uint64_t chunk = 4U << 20U;
  static constexpr std::uint64_t size = (2 * chunk) + 5;

  test::scratch disk;
  std::filesystem::path incomplete = disk.path() / "blob.incomplete";
  std::filesystem::path chunks = disk.path() / "blob.chunks";
};

TEST_CASE_METHOD(file_in_chunks, "only recorded bytes count after a restart") {
  {
    chunk_file file(incomplete, size);
    REQUIRE(file.chunks() == 3);
    file.write(2 * chunk, "tail!");
    file.record(2, size);
    file.write(chunk, "middle");
    file.record(1, chunk + 3);
    file.write(0, "unrecorded");
  }
  CHECK_FALSE(exists(incomplete));
  CHECK(bytes_downloaded(incomplete, size) == 8);
  chunk_file file(incomplete, size);
  CHECK(file.missing(0).first == 0);
  CHECK(file.missing(1).first == chunk + 3);
  CHECK(file.missing(2).first == file.missing(2).end);

  const std::string start(chunk, 'a');
  const std::string rest(chunk - 3, 'b');
  file.write(0, start);
  file.write(chunk + 3, rest);
  file.finish();
  CHECK((test::content_of(incomplete) == start + "mid" + rest + "tail!"));
  CHECK_FALSE(exists(chunks));
}

TEST_CASE_METHOD(file_in_chunks, "a file without holes is taken over under either name") {
  disk.put(GENERATE("blob.incomplete", "blob.chunks"), std::string(chunk + 7, 'a'));
  const chunk_file file(incomplete, size);
  CHECK(file.missing(0).first == chunk);
  CHECK(file.missing(1).first == chunk + 7);
  CHECK(file.missing(2).first == 2 * chunk);
  CHECK_FALSE(exists(incomplete));
}

TEST_CASE_METHOD(file_in_chunks, "of two beginnings the longer is kept") {
  chunk_file(incomplete, size).record(1, chunk + 100);
  const std::uint64_t other = GENERATE(99, 101);
  disk.put("blob.incomplete", std::string(other, 'a'));
  const chunk_file file(incomplete, size);
  CHECK(file.missing(0).first == (other > 100 ? other : 0));
  CHECK(file.missing(1).first == (other > 100 ? chunk : chunk + 100));
}

TEST_CASE_METHOD(file_in_chunks, "a damaged record vouches for nothing") {
  chunk_file(incomplete, size).record(0, 100);
  const std::uint64_t length = file_size(chunks);
  SECTION("cut short") {
    resize_file(chunks, length - 1);
  }
  SECTION("with more than a chunk holds") {
    blob_file(chunks).write(length - 8, "\x06");
  }
  SECTION("never written") {
    blob_file(chunks).write(length - 40, std::string(40, '\0'));
  }
  CHECK(bytes_downloaded(incomplete, size) == 0);
  CHECK(chunk_file(incomplete, size).missing(0).first == 0);
}

} // namespace
} // namespace troupe::transport
