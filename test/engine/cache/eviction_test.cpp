#include "engine/cache/eviction.hpp"

#include <sys/file.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <random>
#include <system_error>

#include <catch2/catch.hpp>

#include "engine/cache/cache_lease.hpp"
#include "test/support/environment.hpp"
#include "test/transport/sources/scratch.hpp"

namespace troupe::engine {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;
using std::chrono::hours;

constexpr std::uint64_t mebibyte = 1U << 20U;

std::string hash(char digit, std::size_t digits = 64) {
  std::string text(digits, digit);
  return text;
}

/// A cache with room for ten of its files.
struct small_cache {
  test::scratch disk;
  test::scoped_variable place{"TROUPE_CACHE_DIR", disk.path()};
  test::scoped_variable limit{"TROUPE_CACHE_LIMIT", "10.5MiB"};

  /// Of bytes that no file system compresses.
  void fill(const std::string& name) const {
    std::string bytes(mebibyte, ' ');
    std::ranges::generate(bytes, std::minstd_rand());
    disk.put(name, bytes);
  }

  std::string aged(const std::string& name, hours age) const {
    fs::last_write_time(disk.path() / name, fs::file_time_type::clock::now() - age);
    return name;
  }

  std::string file(const std::string& name, hours age) const {
    fill(name);
    return aged(name, age);
  }

  std::string folder(const std::string& name, hours age) const {
    fill(name + "/data");
    disk.put(name + "/finished", "");
    return aged(name, age);
  }

  [[nodiscard]] bool has(const std::string& name) const { return fs::exists(disk.path() / name); }
};

TEST_CASE_METHOD(small_cache, "the least recently used goes first, whatever its kind") {
  const std::array oldest_first{
      folder("exports/" + hash('a'), hours(6)),
      file("weights/" + hash('b', 16) + ".int8-1f.v1.packed", hours(5)),
      file("models/blobs/" + hash('c') + ".chunks", hours(4)),
      folder("python/" + hash('d', 24), hours(3)),
      folder("models/folders/" + hash('e'), hours(2)),
      file("models/blobs/" + hash('f'), hours(1)),
  };
  const std::size_t evicted = GENERATE(0, 1, 2, 3, 4, 5, 6);
  trim_cache((4 + evicted) * mebibyte);
  for (std::size_t index = 0; index < oldest_first.size(); ++index) {
    CAPTURE(evicted, oldest_first[index]);
    CHECK(has(oldest_first[index]) == (index >= evicted));
    CHECK_FALSE(has(oldest_first[index] + ".evicted"));
  }
}

TEST_CASE_METHOD(small_cache, "a lease counts as a use") {
  const std::string older = folder("exports/" + hash('a'), hours(2));
  const std::string newer = folder("exports/" + hash('b'), hours(1));
  cache_lease().hold(older);
  trim_cache(9 * mebibyte);
  CHECK(has(older));
  CHECK_FALSE(has(newer));
}

TEST_CASE_METHOD(small_cache, "what another process leases stays until that one is killed") {
  const std::string packed = file("weights/" + hash('a', 16) + ".bf16-1f.v1.packed", hours(9));
  const std::string spare = folder("exports/" + hash('b'), hours(1));
  const pid_t child = fork();
  if (child == 0) {
    cache_lease lease;
    lease.hold("weights/" + hash('a', 16));
    raise(SIGSTOP);
    _exit(0);
  }
  waitpid(child, nullptr, WUNTRACED);
  trim_cache(20 * mebibyte);
  CHECK(has(packed));
  CHECK_FALSE(has(spare));
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  trim_cache(20 * mebibyte);
  CHECK_FALSE(has(packed));
}

TEST_CASE_METHOD(small_cache, "a blob counts once, and lives as long as a folder links it") {
  const std::string blob = file("models/blobs/" + hash('a'), hours(9));
  const std::array folders{"models/folders/" + hash('b'), "models/folders/" + hash('c')};
  for (const std::string& name : folders) {
    fs::create_directories(disk.path() / name);
    fs::create_hard_link(disk.path() / blob, disk.path() / name / "weights");
  }
  const std::string between = folder("exports/" + hash('d'), hours(5));
  trim_cache(8 * mebibyte);
  CHECK(has(between));
  trim_cache(9 * mebibyte);
  CHECK_FALSE(has(between));
  {
    cache_lease lease;
    lease.hold(folders[0]);
    trim_cache(20 * mebibyte);
    CHECK(has(blob));
    CHECK_FALSE(has(folders[1]));
  }
  trim_cache(20 * mebibyte);
  CHECK_FALSE(has(blob));
}

TEST_CASE_METHOD(small_cache, "leftovers are cleared once their writers have gone") {
  const std::string weights = "weights/" + hash('a', 16) + ".bf16";
  const std::string environment = "python/" + hash('b', 24);
  fill(environment + "/bin/python");
  const std::array leftovers{
      file(weights + "-1f.v1.partial", hours(0)),
      environment,
      folder("exports/" + hash('c') + ".partial", hours(0)),
      folder("models/folders/" + hash('d') + ".0000002a.draft", hours(0)),
  };
  {
    const open_file packer(disk.path() / (weights + ".lock"), O_RDWR | O_CREAT);
    const open_file builder(disk.path() / (environment + ".lock"), O_RDWR | O_CREAT);
    const open_file exporter(disk.path() / "exports" / (hash('c') + ".lock"), O_RDWR | O_CREAT);
    for (const open_file* lock : {&packer, &builder, &exporter}) {
      REQUIRE(flock(lock->descriptor(), LOCK_EX) == 0);
    }
    cache_lease unpacker;
    unpacker.hold(leftovers.back());
    trim_cache(20 * mebibyte);
    for (const std::string& name : leftovers) {
      CHECK(has(name));
    }
  }
  trim_cache();
  for (const std::string& name : leftovers) {
    CHECK_FALSE(has(name));
  }
}

TEST_CASE_METHOD(small_cache, "what may yet be finished is cleared only by its age") {
  const std::array young{file("models/blobs/" + hash('a') + ".incomplete", hours(100)),
                         folder("models/folders/" + hash('b') + ".0000002a.tmp", hours(1))};
  const std::array old{file("models/blobs/" + hash('c') + ".incomplete", hours(200)),
                       folder("models/folders/" + hash('d') + ".0000002a.tmp", hours(30)),
                       folder("exports/" + hash('e') + ".evicted", hours(0))};
  trim_cache();
  for (const std::string& name : young) {
    CHECK(has(name));
  }
  for (const std::string& name : old) {
    CHECK_FALSE(has(name));
  }
}

TEST_CASE_METHOD(small_cache, "a user's own files in the cache's folder are left alone") {
  const std::array foreign{file("weights/mine.packed", hours(900)),
                           folder("models/folders/mine", hours(900)),
                           folder("python/3.11", hours(900)), file("notes.txt", hours(900))};
  trim_cache(20 * mebibyte);
  for (const std::string& name : foreign) {
    CHECK(has(name));
  }
}

TEST_CASE_METHOD(small_cache, "nothing is evicted for what could never fit the disk") {
  const std::string entry = folder("exports/" + hash('a'), hours(1));
  const std::uint64_t capacity = fs::space(disk.path()).capacity;
  CHECK(free_disk_space(disk.path(), 2 * capacity) <= capacity);
  CHECK(has(entry));
}

TEST_CASE_METHOD(small_cache,
                 "a write that finds the disk full is repeated while there is more to evict") {
  const std::string entry = folder("exports/" + hash('a'), hours(1));
  int writes = 0;
  const auto write_failing_with = [&](int code, bool needs_more) {
    write_with_room(disk.path(), "THE_VARIABLE", [&] {
      ++writes;
      if (has(entry) || needs_more) {
        throw std::system_error(code, std::generic_category());
      }
    });
  };
  SECTION("and then works") {
    write_failing_with(ENOSPC, false);
    CHECK(writes == 2);
  }
  SECTION("or gets the way out") {
    CHECK_THROWS_WITH(write_failing_with(EDQUOT, true),
                      Contains("is full, and nothing more") && Contains("set THE_VARIABLE"));
    CHECK(writes == 2);
  }
  SECTION("but no other failure evicts") {
    CHECK_THROWS_AS(write_failing_with(EACCES, true), std::system_error);
    CHECK(has(entry));
  }
}

TEST_CASE("a bad limit is named with its value") {
  const test::scoped_variable bad("TROUPE_CACHE_LIMIT", "plenty");
  CHECK_THROWS_WITH(trim_cache(), Contains("TROUPE_CACHE_LIMIT: 'plenty' is not a size"));
}

} // namespace
} // namespace troupe::engine
