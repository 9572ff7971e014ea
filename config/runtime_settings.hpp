#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::config {

/// What runs a model. Stores and frames hold a runtime's place in this list, so a new one goes at
/// the end. An outside one is spoken to over HTTP, and has a file in `transport/outside/presets/`.
#define TROUPE_RUNTIMES(OWN, OUTSIDE)                                \
  OWN(troupe, "troupe") /* Our engine for LLMs. */                   \
  OWN(onnx, "onnx")     /* A file, MLflow's flavor or an encoder. */ \
  OWN(mlflow, "mlflow") /* In the model's own Python environment. */ \
  OUTSIDE(llama_cpp, "llama.cpp")                                    \
  OUTSIDE(vllm, "vllm")                                              \
  OUTSIDE(triton, "triton")                                          \
  OUTSIDE(command, "command")                                        \
  OUTSIDE(remote, "remote")                                          \
  OWN(media, "media") /* No user names it: see `cluster::media_pool_of`. */

#define TROUPE_RUNTIME_KIND(kind, name) kind,
enum class runtime_kind : std::uint8_t {
  TROUPE_RUNTIMES(TROUPE_RUNTIME_KIND, TROUPE_RUNTIME_KIND)
};
#undef TROUPE_RUNTIME_KIND

#define TROUPE_RUNTIME_NAME(kind, name) name,
inline constexpr auto all_runtime_names =
    std::to_array<std::string_view>({TROUPE_RUNTIMES(TROUPE_RUNTIME_NAME, TROUPE_RUNTIME_NAME)});
#undef TROUPE_RUNTIME_NAME

inline constexpr auto last_runtime = static_cast<runtime_kind>(all_runtime_names.size() - 1);

constexpr std::string_view to_string(runtime_kind kind) {
  return all_runtime_names.at(static_cast<std::size_t>(kind));
}

/// Those that users may write.
inline constexpr auto runtime_names = [] {
  std::array<std::string_view, all_runtime_names.size() - 1> names{};
  std::ranges::remove_copy(all_runtime_names, names.begin(), to_string(runtime_kind::media));
  return names;
}();

/// Whether our batcher runs it, as an `engine::predictor`.
constexpr bool is_batched(runtime_kind kind) {
  return kind == runtime_kind::onnx || kind == runtime_kind::mlflow || kind == runtime_kind::media;
}

constexpr bool is_outside(runtime_kind kind) {
  return kind != runtime_kind::troupe && !is_batched(kind);
}

enum class outside_protocol : std::uint8_t { openai, open_inference };

/// A request that an outside engine can answer only if it works.
struct probe_settings {
  std::string path;
  /// JSON, sent by POST. Empty: it is a GET.
  std::string body;

  bool operator==(const probe_settings&) const = default;
};

struct runtime_settings {
  /// Absent: chosen from the model's files.
  std::optional<runtime_kind> kind;
  /// Whether requests may be merged. Absent: by the model's flavor.
  std::optional<bool> independent_rows;
  /// No batch or probe counts as hung before this. Absent: derived from their times so far.
  std::optional<double> hang_timeout_seconds;

  /// The program and its arguments, for `command`; further arguments, for a preset.
  std::vector<std::string> command;
  /// Of a `command`. A preset has its own.
  outside_protocol protocol = outside_protocol::openai;
  /// Absent: the protocol's own.
  std::optional<probe_settings> probe;
  /// How many requests an outside engine works on at once. Absent: the runtime's usual number.
  std::optional<std::uint32_t> slots;

  /// Of a `remote` model: its API's base, and the node's variable that holds its key.
  std::string url;
  std::string key_env;

  bool operator==(const runtime_settings&) const = default;
};

} // namespace troupe::config
