#include "transport/python/environment.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <chrono>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "config/sha256.hpp"
#include "engine/cache/cache_layout.hpp"
#include "engine/cache/eviction.hpp"
#include "engine/types/model_source.hpp"
#include "transport/files/durable_file.hpp"
#include "transport/process/file_descriptor.hpp"
#include "transport/python/installer.hpp"
#include "transport/python/requirements.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;
using engine::finished_mark;

/// Patch releases run the same pickles and wheels.
std::string without_patch(const std::string& version) {
  const bool is_plain = version.find_first_not_of("0123456789.") == std::string::npos;
  const std::size_t dot = version.find('.');
  return is_plain && dot != std::string::npos ? version.substr(0, version.find('.', dot + 1))
                                              : version;
}

/// The interpreter is a link to a Python that may have been uninstalled since.
bool is_usable(const fs::path& folder) {
  return fs::exists(folder / finished_mark) && fs::exists(folder / "bin/python");
}

/// Any death of its holder releases the lock.
file_descriptor lock_environment(const fs::path& folder, const std::stop_token& stop) {
  const std::string path = folder.native() + ".lock";
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  file_descriptor lock(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  for (bool has_told = false; !stop.stop_requested(); has_told = true) {
    if (lock.is_open() && ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) {
      return lock;
    }
    if (errno != EWOULDBLOCK) {
      throw std::runtime_error(fmt::format(
          "cannot keep a Python environment in {}: {}; point TROUPE_CACHE_DIR at another folder",
          folder.parent_path().native(), std::generic_category().message(errno)));
    }
    if (!has_told) {
      spdlog::info("waiting for the Python environment {}, which is being built", folder.native());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  throw std::runtime_error("stopped while waiting for a Python environment");
}

void build_environment(const fs::path& folder, const std::string& version,
                       const requirement_set& packages, const std::stop_token& stop) {
  spdlog::info("building the Python environment {}; this is done once", folder.native());
  const auto start = std::chrono::steady_clock::now();
  fs::remove(folder / finished_mark);
  fs::remove_all(folder);
  try {
    install_environment(folder, version, packages, stop);
    replace_file(folder / finished_mark, {});
  } catch (const std::exception&) {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
    throw;
  }
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  spdlog::info("built the Python environment in {:.1f} s", taken.count());
}

std::string environment_entry(const std::string& version, const requirement_set& packages) {
  constexpr std::size_t name_digits = 24;
  return "python/" + config::sha256_hex(version + packages.fingerprint).substr(0, name_digits);
}

engine::python_needs with_what_pyfunc_imports(engine::python_needs needs) {
  const std::string version = without_patch(needs.version);
  if (version.starts_with("2") || (version.size() == 3 && version < "3.8")) {
    throw engine::model_error(
        fmt::format("the model needs Python {}, and the oldest that can be served is 3.8; save it "
                    "with a newer one",
                    version));
  }
  const requirement_set listed = gather_requirements(needs);
  if (listed.names("mlflow")) {
    return needs;
  }
  if (!listed.names("mlflow-skinny")) {
    needs.requirements.emplace_back("mlflow");
  } else if (!listed.names("pandas")) {
    needs.requirements.emplace_back("pandas");
  }
  return needs;
}

} // namespace

fs::path python_environment(const engine::python_needs& needs, const std::stop_token& stop,
                            engine::cache_lease* lease) {
  const std::string version = without_patch(needs.version);
  const requirement_set packages = gather_requirements(needs);
  const std::string entry = environment_entry(version, packages);
  engine::cache_lease meanwhile;
  (lease != nullptr ? *lease : meanwhile).hold(entry);
  const fs::path folder = meanwhile.root() / entry;
  if (!is_usable(folder)) {
    engine::write_with_room(folder.parent_path(), "TROUPE_CACHE_DIR", [&] {
      const file_descriptor lock = lock_environment(folder, stop);
      if (!is_usable(folder)) {
        build_environment(folder, version, packages, stop);
      }
    });
    engine::trim_cache();
  }
  return folder / "bin/python";
}

fs::path pyfunc_environment(engine::python_needs needs, const std::stop_token& stop,
                            engine::cache_lease* lease) {
  return python_environment(with_what_pyfunc_imports(std::move(needs)), stop, lease);
}

std::string pyfunc_environment_entry(engine::python_needs needs) {
  needs = with_what_pyfunc_imports(std::move(needs));
  return environment_entry(without_patch(needs.version), gather_requirements(needs));
}

} // namespace troupe::transport
