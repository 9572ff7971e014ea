#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <string>

namespace troupe::transport::kv {

/// Where on this machine UCX may listen.
struct host_network {
  /// As UCX_NET_DEVICES takes them.
  std::string devices;
  /// The one that UCX will bind: the device's first.
  sockaddr_storage address{};

  [[nodiscard]] bool is_loopback() const { return devices == "lo"; }
};

/// The device that has `host`, and all RDMA devices unless that is loopback. A wildcard stands for
/// the device of the default route. May wait for a name server. Throws `link_error`.
host_network find_host_network(const std::string& host);

/// Another process may still be quicker to take it.
bool is_port_free(const host_network& network, std::uint16_t port);

/// Has the connections that this process accepts on `port` end with a reset. UCX binds without
/// SO_REUSEADDR, so one that ended in TIME_WAIT would keep the port from use for a minute.
void skip_time_wait(std::uint16_t port);

} // namespace troupe::transport::kv
