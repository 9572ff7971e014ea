#include "transport/outside/preset.hpp"

#include <fmt/core.h>

#include "engine/types/invariant.hpp"
#include "engine/types/model_source.hpp"
#include "transport/process/find_program.hpp"

namespace troupe::transport::outside {
namespace {

config::probe_settings completion_probe() {
  return {"/v1/completions", R"({"model":"{name}","prompt":"Say something:","max_tokens":1})"};
}

config::probe_settings chat_probe() {
  return {"/v1/chat/completions",
          R"({"model":"{name}","messages":[{"role":"user","content":"Hi"}],"max_tokens":1})"};
}

config::probe_settings readiness_probe() {
  return {"/v2/models/{name}/ready", ""};
}

preset llama_cpp_preset() {
  return {.program = "llama-server",
          .installed = "llama.cpp/bin",
          .how_to_get = "run `tools/install llama.cpp`, or put a build of your own on PATH",
          .arguments = {{"--model", "{model}", "--alias", "{name}"},
                        {"--host", "127.0.0.1", "--port", "{port}"},
                        {"--threads", "{threads}", "--parallel", "{slots}"},
                        {"--ctx-size", "{context_of_all_slots}"},
                        {"--device", "{no_device}"},
                        // Nothing shows that it lives while it computes a batch.
                        {"--batch-size", "512"},
                        // It would keep up to 8 GiB of prompts beside its slots.
                        {"--cache-ram", "0"},
                        {"--no-webui", "--no-slots", "--log-verbosity", "1"}},
          .key_variable = "LLAMA_API_KEY",
          .slots = 5,
          .probe = completion_probe(),
          .complaints = {"Failed to parse ", "image input is not supported",
                         "audio input is not supported", "[json.exception."},
          .is_calibrated = true};
}

preset vllm_preset() {
  return {.program = "vllm",
          .how_to_get = "run `pip install vllm`, and put its `vllm` on the node's PATH",
          .arguments = {{"serve", "{model}", "--served-model-name", "{base_name}"},
                        {"--host", "127.0.0.1", "--port", "{port}"},
                        {"--max-num-seqs", "{slots}"},
                        {"--max-model-len", "{context}"},
                        {"--enable-lora", "--lora-modules", "{name}={adapter}"},
                        {"--disable-uvicorn-access-log"}},
          // The last two would go to the home folder, which may be sealed.
          .variables = {{"VLLM_CPU_KVCACHE_SPACE", "{kv_gib}"},
                        {"VLLM_NO_USAGE_STATS", "1"},
                        {"TRITON_CACHE_DIR", "{cache}/triton"},
                        {"FLASHINFER_WORKSPACE_BASE", "{cache}/flashinfer"}},
          .key_variable = "VLLM_API_KEY",
          .slots = 129,
          .probe = completion_probe(),
          .takes_cache_salt = true,
          .is_calibrated = true};
}

preset triton_preset() {
  return {.program = "tritonserver",
          .how_to_get = "run the node in NVIDIA's `tritonserver` container, which has it on PATH",
          .arguments = {{"--model-repository={repository}"},
                        {"--http-address=127.0.0.1", "--http-port={port}"},
                        {"--allow-grpc=false", "--allow-metrics=false"},
                        {"--model-load-thread-count={threads}"},
                        {"--http-restricted-api=inference,metadata,model-config,model-repository,"
                         "shared-memory,statistics,trace,logging:Authorization=Bearer {key}"}},
          .slots = 33,
          .protocol = config::outside_protocol::open_inference,
          .probe = readiness_probe()};
}

preset command_preset(config::outside_protocol protocol) {
  return {.how_to_get = "install it on every node, or give its full path in `command`",
          .variables = {{"PORT", "{port}"}},
          .key_variable = "TROUPE_ENGINE_KEY",
          .slots = 9,
          .protocol = protocol,
          .probe = protocol == config::outside_protocol::openai ? chat_probe() : readiness_probe()};
}

} // namespace

preset preset_for(const config::runtime_settings& runtime) {
  using enum config::runtime_kind;
  switch (runtime.kind.value_or(troupe)) {
    case llama_cpp:
      return llama_cpp_preset();
    case vllm:
      return vllm_preset();
    case triton:
      return triton_preset();
    case command:
      return command_preset(runtime.protocol);
    default:
      invariant(runtime.kind == remote, "only an outside engine has a preset");
      // Tokens would cost money.
      return {.slots = 65, .probe = {"/models", ""}};
  }
}

std::filesystem::path require_program(const preset& kind, const std::string& name,
                                      const std::string& why_needed) {
  if (auto found = find_program(name, kind.installed)) {
    return std::move(*found);
  }
  if (std::error_code ignored;
      name.find('/') != std::string::npos && std::filesystem::exists(name, ignored)) {
    throw engine::model_error(fmt::format("`{}` is no executable file; see to its mode", name));
  }
  throw engine::model_error(fmt::format(
      "{}the program `{}` is not installed; {}",
      why_needed.empty() ? "" : fmt::format("{}. That takes an outside engine, but ", why_needed),
      name, kind.how_to_get));
}

} // namespace troupe::transport::outside
