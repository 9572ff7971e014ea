#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

namespace troupe::test {

inline constexpr std::string_view smollm2 = "HuggingFaceTB/SmolLM2-135M-Instruct";
inline constexpr std::string_view gpt2 = "openai-community/gpt2";

/// The standard Hugging Face cache, wherever the environment puts it.
inline std::filesystem::path hub_cache() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name); // NOLINT(concurrency-mt-unsafe)
    return std::filesystem::path(value == nullptr ? "" : value);
  };
  if (auto cache = variable("HF_HUB_CACHE"); !cache.empty()) {
    return cache;
  }
  if (const auto home = variable("HF_HOME"); !home.empty()) {
    return home / "hub";
  }
  if (const auto cache = variable("XDG_CACHE_HOME"); !cache.empty()) {
    return cache / "huggingface/hub";
  }
  return variable("HOME") / ".cache/huggingface/hub";
}

/// The folder of a downloaded model, given as "owner/name". Throws, failing the test, without it.
inline std::filesystem::path real_model(std::string_view id) {
  std::string name = "models--" + std::string(id);
  name.replace(name.find('/'), 1, "--");
  const auto repository = hub_cache() / name;
  std::string commit;
  std::ifstream(repository / "refs/main") >> commit;
  auto snapshot = repository / "snapshots" / commit;
  if (!std::filesystem::exists(snapshot / "config.json")) {
    throw std::runtime_error("this test needs " + std::string(id) + " in " + hub_cache().string() +
                             "; tools/test downloads it");
  }
  return snapshot;
}

/// The folder of a random checkpoint that test/reference/tiny_models.py wrote during the build.
inline std::filesystem::path tiny_model(std::string_view name) {
  auto folder = std::filesystem::path(TROUPE_BUILD_DIR) / "test-models" / name;
  if (!std::filesystem::is_directory(folder)) {
    throw std::runtime_error("this test needs " + folder.string() +
                             "; build the target test_models");
  }
  return folder;
}

/// A new, empty folder that is removed with this object.
class temporary_folder {
public:
  temporary_folder() {
    std::string name = std::filesystem::temp_directory_path() / "troupe-test-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      throw std::runtime_error("cannot create " + name);
    }
    path_ = name;
  }
  temporary_folder(const temporary_folder&) = delete;
  temporary_folder& operator=(const temporary_folder&) = delete;
  ~temporary_folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Creates or replaces a file in the folder.
  void write(std::string_view name, std::string_view bytes) const {
    std::ofstream(path_ / name, std::ios::binary) << bytes;
  }

private:
  std::filesystem::path path_;
};

} // namespace troupe::test
