#include "transport/kv/ucx_site.hpp"

#include <cstdlib>
#include <utility>

#include <fmt/core.h>

namespace troupe::transport::kv {

ucx_site::ucx_site(engine::transfer_site site, engine::pool_memory pool)
    : site_(std::move(site)), pool_(pool) {}

std::unique_ptr<ucx_worker> ucx_site::open_worker() {
  if (!network_) {
    network_ = find_host_network(site_.host);
  }
  if (site_.last_port != 0 && std::getenv("UCX_TCP_PORT_RANGE") == nullptr) {
    return open_within_range(*network_);
  }
  const auto context = shared_context_
                           ? shared_context_
                           : std::make_shared<ucx_context>(*network_, std::nullopt, pool_);
  auto worker = open_in(context);
  shared_context_ = context;
  return worker;
}

// Given a range whose ports are all taken, UCX tries for ever. So it gets one port at a time, which
// takes a context for each worker.
std::unique_ptr<ucx_worker> ucx_site::open_within_range(const host_network& network) {
  for (std::uint32_t port = site_.first_port; port <= site_.last_port; ++port) {
    if (!is_port_free(network, port)) {
      continue;
    }
    try {
      auto worker = open_in(std::make_shared<ucx_context>(network, port, pool_));
      skip_time_wait(port);
      return worker;
    } catch (const port_taken&) {
      continue;
    }
  }
  throw link_error(
      fmt::format("the ports for KV transfers, {} to {}, are all in use; a worker "
                  "takes one for each peer and direction, so widen `transfer_ports`",
                  site_.first_port, site_.last_port));
}

std::unique_ptr<ucx_worker> ucx_site::open_in(const std::shared_ptr<ucx_context>& context) {
  auto worker = std::make_unique<ucx_worker>(context);
  const bool pins = !context->is_staged() && context->has_pinning_device();
  if (pins && !pins_pool_.value_or(true)) {
    throw link_error(
        "an RDMA device has appeared since the first KV transfer; restart the "
        "replica to use it");
  }
  context->register_pool();
  pins_pool_ = pins_pool_.value_or(pins);
  return worker;
}

} // namespace troupe::transport::kv
