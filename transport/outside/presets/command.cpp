#include "transport/outside/presets/presets.hpp"

namespace troupe::transport::outside {

preset command_preset(const config::runtime_settings& runtime) {
  const config::outside_protocol protocol = runtime.protocol;
  return {.how_to_get = "install it on every node, or give its full path in `command`",
          .variables = {{"PORT", "{port}"}},
          .key_variable = "TROUPE_ENGINE_KEY",
          .slots = 9,
          .protocol = protocol,
          .probe = protocol == config::outside_protocol::openai ? chat_probe() : readiness_probe()};
}

} // namespace troupe::transport::outside
