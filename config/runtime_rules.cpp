#include "config/runtime_rules.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace troupe::config {
namespace {

struct key_scope {
  std::string_view key;
  bool is_given = false;
  /// The runtimes that take it.
  std::vector<runtime_kind> takers;
};

/// `first`, and then the outside engines.
std::vector<runtime_kind> with_outside(std::vector<runtime_kind> first) {
  for (std::size_t number = 0; number < all_runtime_names.size(); ++number) {
    if (const auto kind = static_cast<runtime_kind>(number); is_outside(kind)) {
      first.push_back(kind);
    }
  }
  return first;
}

std::vector<key_scope> scopes_of(const endpoint_settings& endpoint) {
  using enum runtime_kind;
  const runtime_settings& runtime = endpoint.runtime;
  const std::vector<runtime_kind> outside = with_outside({});
  std::vector<runtime_kind> programs = outside;
  std::erase(programs, remote);
  return {
      {"prefill", endpoint.split.has_value(), {troupe}},
      {"quantize", endpoint.quantize != quantize_choice::none, {troupe}},
      {"kv_blocks", endpoint.kv_blocks.has_value(), {troupe}},
      {"tensor_parallel", endpoint.tensor_parallel.value_or(1) > 1, {troupe}},
      {"max_context", endpoint.max_context.has_value(), {troupe, onnx, llama_cpp, vllm}},
      {"media", endpoint.media != media_settings{}, {troupe, onnx}},
      {"guards", !endpoint.guards.empty(), {troupe}},
      {"independent_rows", runtime.independent_rows.has_value(), {onnx, mlflow}},
      {"hang_timeout", runtime.hang_timeout_seconds.has_value(), with_outside({onnx, mlflow})},
      {"command", !runtime.command.empty(), programs},
      {"protocol", runtime.protocol != outside_protocol::openai, {triton, command}},
      {"probe", runtime.probe.has_value(), outside},
      {"slots", runtime.slots.has_value(), outside},
      {"url", !runtime.url.empty(), {remote}},
      {"key_env", !runtime.key_env.empty(), {remote}},
  };
}

std::string listed(const std::vector<runtime_kind>& kinds) {
  std::string text = kinds.size() == 1 ? "runtime " : "runtimes ";
  for (const runtime_kind kind : kinds) {
    if (kind != kinds.front()) {
      text += kind == kinds.back() ? " and " : ", ";
    }
    text += to_string(kind);
  }
  return text;
}

/// No model's files call for any of the others.
bool may_be_found(runtime_kind kind) {
  return kind != runtime_kind::triton && kind != runtime_kind::command &&
         kind != runtime_kind::remote;
}

std::optional<std::string> objection_to(const key_scope& scope, std::optional<runtime_kind> named,
                                        std::optional<runtime_kind> found) {
  const std::optional<runtime_kind> kind = named ? named : found;
  if (!kind) {
    if (std::ranges::any_of(scope.takers, may_be_found)) {
      return std::nullopt;
    }
    return fmt::format("it is for {}; name the runtime, or leave this out", listed(scope.takers));
  }
  if (std::ranges::count(scope.takers, *kind) > 0) {
    return std::nullopt;
  }
  return fmt::format("it is for {}, but {} {}; leave it out", listed(scope.takers),
                     named ? "the runtime is" : "this model's files call for", to_string(*kind));
}

std::optional<misfit> misfit_of_gpus(const endpoint_settings& endpoint) {
  const std::optional<double> gpus = endpoint.resources.gpus;
  if (endpoint.runtime.kind == runtime_kind::remote && asks_for_gpu(endpoint)) {
    return misfit{"device", "a remote model runs on no GPU of ours; ask for none"};
  }
  if (gpus && endpoint.device == (*gpus > 0 ? device_choice::cpu : device_choice::cuda)) {
    return misfit{"device", fmt::format("it is {}, but resources.gpus is {}; leave one of them out",
                                        to_string(endpoint.device), *gpus)};
  }
  for (const auto& [key, ranks] : {std::pair{"tensor_parallel", endpoint.tensor_parallel},
                                   {"prefill_tensor_parallel", endpoint.prefill_tensor_parallel}}) {
    if (gpus && ranks && *gpus > *ranks) {
      return misfit{key,
                    fmt::format("it is {}, but resources.gpus is {}, and a worker has one GPU at "
                                "most; leave one of them out",
                                *ranks, *gpus)};
    }
  }
  if (endpoint.prefill_tensor_parallel && !endpoint.split) {
    return misfit{"prefill_tensor_parallel",
                  "there are no prefill replicas; ask for some, or leave it out"};
  }
  return std::nullopt;
}

} // namespace

bool asks_for_gpu(const endpoint_settings& endpoint) {
  return endpoint.device == device_choice::cuda || endpoint.resources.gpus.value_or(0) > 0;
}

bool asks_for_cpu(const endpoint_settings& endpoint) {
  return endpoint.device == device_choice::cpu || endpoint.resources.gpus == 0;
}

std::vector<misfit> misfits_of(const endpoint_settings& endpoint,
                               std::optional<runtime_kind> found) {
  const runtime_settings& runtime = endpoint.runtime;
  std::vector<misfit> all;
  for (const key_scope& scope : scopes_of(endpoint)) {
    if (auto reason = scope.is_given ? objection_to(scope, runtime.kind, found) : std::nullopt) {
      all.push_back({scope.key, std::move(*reason)});
    }
  }
  if (runtime.kind == runtime_kind::command && runtime.command.empty()) {
    all.push_back({"command",
                   "it is missing, and runtime command needs it; give the program and its "
                   "arguments, as in \"my-server --port {port}\""});
  }
  if (runtime.kind == runtime_kind::remote && runtime.url.empty()) {
    all.push_back({"url",
                   "it is missing, and runtime remote needs it; give the base of the API, as in "
                   "\"https://api.example.com/v1\""});
  }
  if (std::optional<misfit> gpus = misfit_of_gpus(endpoint)) {
    all.push_back(std::move(*gpus));
  }
  return all;
}

bool needs_model_files(const endpoint_settings& endpoint) {
  const runtime_settings& runtime = endpoint.runtime;
  if (runtime.kind == runtime_kind::command) {
    return std::ranges::any_of(runtime.command, [](const std::string& argument) {
      return argument.find("{model}") != std::string::npos;
    });
  }
  return runtime.kind != runtime_kind::remote;
}

} // namespace troupe::config
