#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "config/cluster_settings.hpp"
#include "transport/peer/tunnel.hpp"

namespace troupe::transport::peer {

/// Takes over a TCP socket. Absent if the process is out of descriptors or memory.
std::optional<stream_socket> adopt_tcp(boost::asio::io_context& context, file_descriptor socket);

/// Makes one TCP connection, trying each address of the host in turn. Destroying it gives up at
/// once, even while a name server is being waited for.
class dialer {
public:
  /// Called later, on the context's thread. Absent: no address took the connection.
  using callback = std::function<void(std::optional<stream_socket>)>;

  dialer(boost::asio::io_context& context, const config::host_port& address, callback on_done);
  dialer(const dialer&) = delete;
  dialer& operator=(const dialer&) = delete;
  ~dialer();

private:
  class attempt;
  std::shared_ptr<attempt> attempt_;
};

} // namespace troupe::transport::peer
