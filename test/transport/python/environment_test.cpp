#include "transport/python/environment.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <fstream>
#include <future>
#include <map>

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>
#include <catch2/catch.hpp>

#include "engine/cache/eviction.hpp"
#include "test/support/environment.hpp"
#include "test/support/models.hpp"
#include "transport/python/run_to_end.hpp"

// The real uv installs wheels that the tests write, and asks no index but one on loopback.

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

/// Its one module holds `VERSION`.
void write_wheel(const fs::path& folder, const std::string& name, const std::string& version,
                 const std::string& more_metadata = "") {
  const std::string info = fmt::format("{}-{}.dist-info/", name, version);
  const std::map<std::string, std::string> files{
      {name + ".py", fmt::format("VERSION = '{}'\n", version)},
      {info + "METADATA", fmt::format("Metadata-Version: 2.1\nName: {}\nVersion: {}\n{}", name,
                                      version, more_metadata)},
      {info + "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"},
      {info + "RECORD",
       fmt::format("{0}.py,,\n{1}METADATA,,\n{1}WHEEL,,\n{1}RECORD,,\n", name, info)}};
  fs::create_directories(folder);
  const fs::path wheel = folder / fmt::format("{}-{}-py3-none-any.whl", name, version);
  archive* zip = archive_write_new();
  archive_write_set_format_zip(zip);
  REQUIRE(archive_write_open_filename(zip, wheel.c_str()) == ARCHIVE_OK);
  for (const auto& [path, text] : files) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, path.c_str());
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, std::ssize(text));
    archive_write_header(zip, entry);
    archive_write_data(zip, text.data(), text.size());
    archive_entry_free(entry);
  }
  REQUIRE(archive_write_free(zip) == ARCHIVE_OK);
}

std::string version_of(const std::string& module, const fs::path& python) {
  const std::string code = fmt::format("import {0}; print({0}.VERSION, end='')", module);
  return run_to_end({.program = python, .arguments = {python, "-c", code}}, {}).output;
}

/// A package index that takes calls and never answers.
class silent_index {
public:
  silent_index() {
    auto* address = reinterpret_cast<sockaddr*>(&address_);
    socklen_t size = sizeof address_;
    REQUIRE(::bind(socket_.get(), address, size) == 0);
    REQUIRE(::listen(socket_.get(), 8) == 0);
    REQUIRE(::getsockname(socket_.get(), address, &size) == 0);
  }

  [[nodiscard]] std::string host() const {
    return fmt::format("127.0.0.1:{}", ntohs(address_.sin_port));
  }

  [[nodiscard]] file_descriptor next_call() const {
    return file_descriptor(::accept(socket_.get(), nullptr, nullptr));
  }

private:
  file_descriptor socket_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  sockaddr_in address_{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
};

struct fresh_machine {
  test::temporary_folder root;
  fs::path model = root.path() / "my model";
  fs::path cache = root.path() / "my cache";
  test::scoped_variable ours{"TROUPE_CACHE_DIR", cache};
  test::scoped_variable theirs{"UV_CACHE_DIR", root.path() / "uv"};
  test::scoped_variable no_downloads{"UV_PYTHON_DOWNLOADS", "never"};
  test::scoped_variable no_proxy{"NO_PROXY", "127.0.0.1"};

  fresh_machine() { write_wheel(model / "wheels", "ours", "1.0"); }

  [[nodiscard]] engine::python_needs needing(std::vector<std::string> requirements) const {
    requirements.insert(requirements.end(), {"--no-index", "--find-links wheels"});
    return {.requirements = std::move(requirements), .folder = model};
  }
};

TEST_CASE_METHOD(fresh_machine, "an environment is built once, and outlives its model") {
  const fs::path python = python_environment(needing({"wheels/ours-1.0-py3-none-any.whl"}));
  const fs::path witness = python.parent_path() / "witness";
  std::ofstream(witness).put('x');

  fs::rename(model, root.path() / "moved");
  model = root.path() / "moved";
  CHECK(python_environment(needing({"wheels/ours-1.0-py3-none-any.whl"})) == python);
  CHECK(fs::exists(witness));
  CHECK(version_of("ours", python) == "1.0");
}

TEST_CASE_METHOD(fresh_machine, "builders at once get one whole environment") {
  std::array<std::future<std::string>, 4> builders;
  for (std::future<std::string>& builder : builders) {
    builder = std::async(std::launch::async,
                         [&] { return version_of("ours", python_environment(needing({"ours"}))); });
  }
  for (std::future<std::string>& builder : builders) {
    CHECK(builder.get() == "1.0");
  }
  const auto entries = std::distance(fs::directory_iterator(cache / "python"), {});
  CHECK(entries == 2); // It, and its lock.
}

TEST_CASE_METHOD(fresh_machine, "an environment that was cut short or lost its Python is rebuilt") {
  const fs::path python = python_environment(needing({"ours"}));
  const fs::path folder = python.parent_path().parent_path();
  fs::remove_all(folder / "lib");
  SECTION("cut short") {
    fs::remove(folder / "finished");
  }
  SECTION("lost its Python") {
    fs::remove(python);
    fs::create_symlink(root.path() / "uninstalled", python);
  }
  CHECK(version_of("ours", python_environment(needing({"ours"}))) == "1.0");
}

TEST_CASE_METHOD(fresh_machine, "a local version is installed if it exists, and else its release") {
  CHECK(version_of("ours", python_environment(needing({"ours==1.0+cpu"}))) == "1.0");
  write_wheel(model / "wheels", "ours", "1.0+cpu");
  write_wheel(model / "wheels", "ours", "1.0+gpu");
  CHECK(version_of("ours", python_environment(needing({"ours==1.0+cpu"}))) == "1.0+cpu");
}

TEST_CASE_METHOD(fresh_machine, "constraints hold, and a complete list brings nothing else") {
  write_wheel(model / "wheels", "ours", "2.0", "Requires-Dist: absent\n");
  std::ofstream(model / "pins.txt") << "ours<2";
  CHECK(version_of("ours", python_environment(needing({"ours", "-c pins.txt"}))) == "1.0");
  CHECK(version_of("ours", python_environment(needing({"--no-deps", "ours"}))) == "2.0");
}

TEST_CASE_METHOD(fresh_machine, "a model gets MLflow if it has not asked for it") {
  write_wheel(model / "wheels", "mlflow", "3.0");
  CHECK(version_of("mlflow", pyfunc_environment(needing({"ours"}))) == "3.0");
}

TEST_CASE_METHOD(fresh_machine,
                 "an environment can be leased before it exists, and is built again once evicted") {
  write_wheel(model / "wheels", "mlflow", "3.0");
  const test::scoped_variable limit("TROUPE_CACHE_LIMIT", "1MiB");
  constexpr std::uint64_t all_of_it = 1U << 20U;
  fs::path python;
  {
    engine::cache_lease lease;
    lease.hold(pyfunc_environment_entry(needing({"ours"})));
    python = pyfunc_environment(needing({"ours"}));
    engine::trim_cache(all_of_it);
    CHECK(version_of("ours", python) == "1.0");
  }
  engine::trim_cache(all_of_it);
  CHECK(fs::is_empty(cache / "python"));
  CHECK(pyfunc_environment(needing({"ours"})) == python);
  CHECK(version_of("ours", python) == "1.0");
}

TEST_CASE("a model of too old a Python is refused before anything is built") {
  CHECK_THROWS_WITH(pyfunc_environment({.version = "3.7.16"}), Contains("needs Python 3.7, and"));
}

TEST_CASE_METHOD(fresh_machine, "a failure gives the installer's reason in one line") {
  CHECK_THROWS_WITH(python_environment(needing({"ours==7"})),
                    Contains("cannot install the Python requirements") && Contains("ours==7") &&
                        !Contains("\n") && !Contains("\\x"));
  engine::python_needs needs = needing({"ours"});
  needs.version = "3.99.1";
  CHECK_THROWS_WITH(python_environment(needs),
                    Contains("cannot get Python 3.99; put one on PATH, or run `uv python install"));
  for (const fs::directory_entry& entry : fs::directory_iterator(cache / "python")) {
    CHECK(entry.path().extension() == ".lock");
  }
}

TEST_CASE_METHOD(fresh_machine, "a cache that cannot be written names the way out") {
  std::ofstream(cache) << "a file";
  CHECK_THROWS_WITH(python_environment(needing({"ours"})), Contains("point TROUPE_CACHE_DIR at"));
}

TEST_CASE_METHOD(fresh_machine,
                 "pip's index is asked, and a build that waits for it can be stopped") {
  const silent_index index;
  const test::scoped_variable url("PIP_INDEX_URL", fmt::format("http://{}/simple", index.host()));
  const engine::python_needs needs{.requirements = {"ours"}, .folder = model};
  std::stop_source stop;
  auto builder =
      std::async(std::launch::async, [&] { python_environment(needs, stop.get_token()); });
  const file_descriptor call = index.next_call();
  auto waiter =
      std::async(std::launch::async, [&] { python_environment(needs, stop.get_token()); });
  stop.request_stop();
  CHECK_THROWS_WITH(builder.get(), Contains("stopped while building"));
  CHECK_THROWS_WITH(waiter.get(), Contains("stopped while"));
}

TEST_CASE_METHOD(fresh_machine, "an index's password stays out of the error") {
  const silent_index index;
  const test::scoped_variable url("UV_INDEX_URL", fmt::format("http://me:sesame@{}", index.host()));
  const test::scoped_variable once("UV_HTTP_RETRIES", "0");
  auto builder = std::async(
      std::launch::async, [&] { python_environment({.requirements = {"ours"}, .folder = model}); });
  static_cast<void>(index.next_call());
  CHECK_THROWS_WITH(builder.get(), Contains(index.host()) && !Contains("sesame"));
}

TEST_CASE_METHOD(fresh_machine, "code that runs in a build sees none of the node's keys") {
  const test::scoped_variable token("TROUPE_ADMIN_TOKEN", "sesame");
  fs::create_directories(model / "code");
  std::ofstream(model / "code/pyproject.toml")
      << "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
  std::ofstream(model / "code/backend.py")
      << "import os, sys\nsys.exit('token: ' + os.environ.get('TROUPE_ADMIN_TOKEN', 'none'))\n";
  CHECK_THROWS_WITH(python_environment(needing({"./code"})), Contains("token: none"));
}

} // namespace
} // namespace troupe::transport
