#pragma once

#include "transport/outside/preset.hpp"

namespace troupe::transport::outside {

#define TROUPE_NO_PRESET(kind, name)
#define TROUPE_DECLARE_PRESET(kind, name) \
  preset kind##_preset(const config::runtime_settings& runtime);
TROUPE_RUNTIMES(TROUPE_NO_PRESET, TROUPE_DECLARE_PRESET)
#undef TROUPE_DECLARE_PRESET

inline config::probe_settings completion_probe() {
  return {"/v1/completions", R"({"model":"{name}","prompt":"Say something:","max_tokens":1})"};
}

inline config::probe_settings chat_probe() {
  return {"/v1/chat/completions",
          R"({"model":"{name}","messages":[{"role":"user","content":"Hi"}],"max_tokens":1})"};
}

inline config::probe_settings readiness_probe() {
  return {"/v2/models/{name}/ready", ""};
}

} // namespace troupe::transport::outside
