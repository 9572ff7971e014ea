#pragma once

#include <functional>
#include <memory>

#include "transport/http/limits.hpp"
#include "transport/http/message.hpp"
#include "transport/http/reply.hpp"
#include "transport/tls/context.hpp"

namespace troupe::transport::http {

/// What a server serves. All run on its I/O thread, so they must be quick.
struct service {
  std::function<void(request, std::shared_ptr<reply>)> handle;
  /// Words an answer that the server gives by itself.
  std::function<response(const protocol_error&)> refuse;
  /// Optional. Follows `handle`, once the requests that arrived with that one are handled too.
  std::function<void()> after_burst;
};

/// Serves HTTP/1.1 and 1.0 on a thread of its own, which never waits on any one client and sleeps
/// while nothing happens.
class server {
public:
  /// Accepts on a duplicate of the socket, so that a port can outlive its server.
  /// Raises the process's soft limit on open files, if `bounds` needs that. With `https` it speaks
  /// only TLS.
  server(int listening_socket, service served, limits bounds = {}, tls::context https = {});
  server(const server&) = delete;
  server& operator=(const server&) = delete;
  /// Cuts all connections. Replies may outlive the server, and are then abandoned.
  ~server();

  /// Closes the idle connections, and each other one after its reply. Then calls `on_drained` on
  /// the I/O thread. Meanwhile a new client can make one request, so that it is told to go
  /// elsewhere instead of hanging, but it is not waited for.
  void drain(std::function<void()> on_drained);

private:
  class loop;
  std::unique_ptr<loop> loop_;
};

} // namespace troupe::transport::http
