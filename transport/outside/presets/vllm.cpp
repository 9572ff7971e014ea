#include "transport/outside/presets/presets.hpp"

namespace troupe::transport::outside {

preset vllm_preset(const config::runtime_settings& /*runtime*/) {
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

} // namespace troupe::transport::outside
