#include "transport/outside/preset.hpp"

#include <fmt/core.h>

#include "engine/types/invariant.hpp"
#include "engine/types/model_source.hpp"
#include "transport/outside/presets/presets.hpp"
#include "transport/process/find_program.hpp"

namespace troupe::transport::outside {

preset preset_for(const config::runtime_settings& runtime) {
#define TROUPE_TRY_PRESET(own_kind, name)               \
  if (runtime.kind == config::runtime_kind::own_kind) { \
    return own_kind##_preset(runtime);                  \
  }
  TROUPE_RUNTIMES(TROUPE_NO_PRESET, TROUPE_TRY_PRESET)
#undef TROUPE_TRY_PRESET
  invariant(false, "only an outside engine has a preset");
  return {};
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
