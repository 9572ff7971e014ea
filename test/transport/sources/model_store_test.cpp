#include "transport/sources/model_store.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include <catch2/catch.hpp>

#include "engine/cache/eviction.hpp"
#include "test/support/environment.hpp"
#include "test/transport/sources/scratch.hpp"

namespace troupe::transport {
namespace {

TEST_CASE("a folder in the making is safe while its writer lives, and cleared once it is killed") {
  const test::scratch cache;
  const test::scoped_variable place("TROUPE_CACHE_DIR", cache.path());
  const pid_t child = fork();
  if (child == 0) {
    std::ignore = model_store::in_cache().folder("model", [](const std::filesystem::path& folder) {
      std::ofstream(folder / "half") << "wei";
      raise(SIGSTOP);
    });
    _exit(0);
  }
  waitpid(child, nullptr, WUNTRACED);
  engine::trim_cache();
  CHECK_FALSE(is_empty(cache.path() / "models/folders"));
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);

  const model_store store = model_store::in_cache();
  const std::filesystem::path whole = store.folder(
      "model", [](const std::filesystem::path& folder) { std::ofstream(folder / "all") << "1"; });
  engine::trim_cache();
  CHECK(std::distance(std::filesystem::directory_iterator(whole.parent_path()), {}) == 1);
  CHECK(test::content_of(whole / "all") == "1");
  CHECK_FALSE(exists(whole / "half"));
}

} // namespace
} // namespace troupe::transport
