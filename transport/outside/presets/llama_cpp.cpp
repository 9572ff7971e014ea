#include "transport/outside/presets/presets.hpp"

namespace troupe::transport::outside {

preset llama_cpp_preset(const config::runtime_settings& /*runtime*/) {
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
          .cache_switch = "cache_prompt",
          .is_calibrated = true};
}

} // namespace troupe::transport::outside
