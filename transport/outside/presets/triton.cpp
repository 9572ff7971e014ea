#include "transport/outside/presets/presets.hpp"

namespace troupe::transport::outside {

preset triton_preset(const config::runtime_settings& /*runtime*/) {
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

} // namespace troupe::transport::outside
