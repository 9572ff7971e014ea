#include "config/cluster_settings.hpp"

namespace troupe::config {

std::string to_string(const host_port& address) {
  const bool is_ipv6 = address.host.find(':') != std::string::npos;
  return (is_ipv6 ? "[" + address.host + "]" : address.host) + ":" + std::to_string(address.port);
}

} // namespace troupe::config
