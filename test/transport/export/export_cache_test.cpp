#include "transport/export/export_cache.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <future>
#include <stdexcept>
#include <thread>
#include <vector>

#include <catch2/catch.hpp>

#include "test/support/models.hpp"

namespace troupe::test {
namespace {

namespace fs = std::filesystem;
using transport::fill_once;

void write_graph(const fs::path& results, const fs::path& /*scratch*/) {
  std::ofstream(results / "model.onnx") << "graph";
}

TEST_CASE("an export's key follows the weights, the config and the recipe, and not the place") {
  const auto key_of = [](const char* config, const char* weights, const char* recipe,
                         const char* readme = "") {
    const temporary_folder folder;
    folder.write("config.json", config);
    folder.write("model.safetensors", weights);
    folder.write("README.md", readme);
    return transport::export_key(folder.path(), recipe, {});
  };
  const std::string key = key_of("{}", "1", "a");
  CHECK(key == key_of("{}", "1", "a", "new words"));
  CHECK(key != key_of("{ }", "1", "a"));
  CHECK(key != key_of("{}", "2", "a"));
  CHECK(key != key_of("{}", "1", "b"));
}

TEST_CASE("of many at once, one exports and the others get its result") {
  const temporary_folder cache;
  const fs::path entry = cache.path() / "exports/key";
  std::atomic<int> exports = 0;
  std::atomic<int> results = 0;
  std::vector<std::jthread> callers(8);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      fill_once(entry, {}, [&](const fs::path& kept, const fs::path& scratch) {
        ++exports;
        write_graph(kept, scratch);
      });
      results += fs::exists(entry / "model.onnx") ? 1 : 0;
    });
  }
  callers.clear();
  CHECK(exports == 1);
  CHECK(results == 8);
}

TEST_CASE("one that waits for another's export can be stopped") {
  const temporary_folder cache;
  const fs::path entry = cache.path() / "key";
  fill_once(entry, {}, [&](const fs::path&, const fs::path&) {
    std::stop_source stop;
    auto waiter =
        std::async(std::launch::async, [&] { fill_once(entry, stop.get_token(), write_graph); });
    stop.request_stop();
    CHECK_THROWS_WITH(waiter.get(), "it was stopped");
  });
  CHECK(fs::is_empty(entry));
}

TEST_CASE("an export that fails or is killed half-way leaves nothing that the next would keep") {
  const temporary_folder cache;
  const fs::path entry = cache.path() / "key";
  SECTION("fails") {
    CHECK_THROWS_WITH(fill_once(entry, {},
                                [](const fs::path& results, const fs::path&) {
                                  std::ofstream(results / "half") << "gra";
                                  throw std::runtime_error("no");
                                }),
                      "no");
  }
  SECTION("is killed") {
    const pid_t child = fork();
    if (child == 0) {
      fill_once(entry, {}, [](const fs::path& results, const fs::path&) {
        std::ofstream(results / "half") << "gra";
        raise(SIGKILL);
      });
    }
    int status = 0;
    waitpid(child, &status, 0);
    CHECK(WTERMSIG(status) == SIGKILL);
  }
  CHECK_FALSE(fs::exists(entry));
  fill_once(entry, {}, write_graph);
  CHECK(fs::exists(entry / "model.onnx"));
  CHECK_FALSE(fs::exists(entry / "half"));
  CHECK_FALSE(fs::exists(cache.path() / "key.partial"));
}

} // namespace
} // namespace troupe::test
