#include "engine/onnx/runtime/library.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <span>
#include <string_view>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "engine/onnx/onnx_predictor.hpp"
#include "engine/types/model_source.hpp"

namespace troupe::engine::ort {
namespace {

/// That of release 1.16, which has all that we call. Later releases keep offering it.
constexpr std::uint32_t api_version = 16;
constexpr const char* library_name = "libonnxruntime.so.1";

/// Its messages name source files by their whole path on the machine that built it.
std::string tidied(std::string_view message) {
  constexpr std::size_t max_bytes = 800;
  std::string line;
  while (!message.empty() && line.size() < max_bytes) {
    std::string_view word = message.substr(0, message.find_first_of(" \t\r\n"));
    message.remove_prefix(std::min(word.size() + 1, message.size()));
    if (word.starts_with('/') && word.find("/onnxruntime/core/") != std::string_view::npos) {
      word.remove_prefix(word.rfind('/') + 1);
    }
    if (!word.empty()) {
      line.append(line.empty() ? "" : " ").append(word.size() > max_bytes ? "..." : word);
    }
  }
  return message.empty() ? line : line + " ...";
}

void throw_if_failed(const OrtApi& functions, OrtStatus* status) {
  if (status == nullptr) {
    return;
  }
  const OrtErrorCode code = functions.GetErrorCode(status);
  const std::string text = tidied(functions.GetErrorMessage(status));
  functions.ReleaseStatus(status);
  throw error(code, text);
}

void forward_log(void* /*context*/, OrtLoggingLevel level, const char* /*category*/,
                 const char* /*logger*/, const char* /*place*/, const char* message) {
  spdlog::log(level >= ORT_LOGGING_LEVEL_ERROR ? spdlog::level::warn : spdlog::level::debug,
              "ONNX Runtime: {}", tidied(message));
}

void* open_named(const char* path) {
  void* const handle = ::dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (handle != nullptr) {
    return handle;
  }
  const std::string_view reason = ::dlerror();
  throw model_error(fmt::format(
      "cannot load TROUPE_ONNXRUNTIME={} ({}); {}", path, reason,
      reason.find("libstdc++") == std::string_view::npos
          ? "name a libonnxruntime.so of release 1.16 or later, or unset it"
          : "set LD_PRELOAD in the endpoint's `env` to the libstdc++.so.6 that came with it"));
}

void* open_library() {
  if (const char* named = std::getenv("TROUPE_ONNXRUNTIME"); named != nullptr && *named != '\0') {
    return open_named(named);
  }
  const std::filesystem::path beside =
      std::filesystem::read_symlink("/proc/self/exe").parent_path() / "onnxruntime/lib" /
      library_name;
  std::error_code unreadable;
  void* const handle =
      ::dlopen(exists(beside, unreadable) ? beside.c_str() : library_name, RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    throw model_error(
        fmt::format("cannot load ONNX Runtime ({}); run `tools/install onnxruntime`, or set "
                    "TROUPE_ONNXRUNTIME to a libonnxruntime.so",
                    ::dlerror()));
  }
  return handle;
}

bool offers_cuda(const OrtApi& functions) {
  char** names = nullptr;
  int count = 0;
  throw_if_failed(functions, functions.GetAvailableProviders(&names, &count));
  const bool is_offered = std::ranges::any_of(std::span(names, count), [](std::string_view name) {
    return name == "CUDAExecutionProvider";
  });
  throw_if_failed(functions, functions.ReleaseAvailableProviders(names, count));
  return is_offered;
}

library load() {
  const auto entry =
      reinterpret_cast<decltype(&OrtGetApiBase)>(::dlsym(open_library(), "OrtGetApiBase"));
  if (entry == nullptr) {
    throw model_error(fmt::format(
        "the library is not ONNX Runtime ({}); set TROUPE_ONNXRUNTIME to a libonnxruntime.so",
        ::dlerror()));
  }
  library found{.api = entry()->GetApi(api_version), .version = entry()->GetVersionString()};
  if (found.api == nullptr) {
    throw model_error(fmt::format(
        "ONNX Runtime {} is older than 1.{}; run `tools/install onnxruntime`, and unset "
        "TROUPE_ONNXRUNTIME",
        found.version, api_version));
  }
  const OrtApi& calls = *found.api;
  throw_if_failed(calls,
                  calls.CreateEnvWithCustomLogger(forward_log, nullptr, ORT_LOGGING_LEVEL_WARNING,
                                                  "troupe", &found.environment));
  throw_if_failed(calls, calls.DisableTelemetryEvents(found.environment));
  throw_if_failed(calls, calls.GetAllocatorWithDefaultOptions(&found.allocator));
  throw_if_failed(calls, calls.AllocatorGetInfo(found.allocator, &found.host_memory));
  found.has_cuda = offers_cuda(calls);
  return found;
}

} // namespace

const library& loaded() {
  static const library only = load();
  return only;
}

void check(OrtStatus* status) {
  throw_if_failed(api(), status);
}

} // namespace troupe::engine::ort

namespace troupe::engine {

void load_onnx_runtime() {
  ort::loaded();
}

} // namespace troupe::engine
