#include "transport/outside/presets/presets.hpp"

namespace troupe::transport::outside {

preset remote_preset(const config::runtime_settings& /*runtime*/) {
  // Its probe asks for no tokens, which would cost money.
  return {.slots = 65, .probe = {"/models", ""}};
}

} // namespace troupe::transport::outside
