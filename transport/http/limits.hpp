#pragma once

#include <chrono>
#include <cstddef>

namespace troupe::transport::http {

/// What clients may cost a server. docs/api.md states the defaults.
struct limits {
  /// The request line and headers together.
  std::size_t header_bytes = 64UL << 10U;
  std::size_t body_bytes = 16UL << 20U;
  /// All bodies that are still arriving.
  std::size_t arriving_bytes = 256UL << 20U;
  /// Lowered to what the limit on open files leaves room for.
  std::size_t connections = 32768;
  /// A stream is cancelled when its client is this far behind.
  std::size_t unsent_bytes = 8UL << 20U;
  /// A request has this long from its first byte, and a second more for each
  /// `slowest_bytes_per_second` of it.
  std::chrono::milliseconds receive_time = std::chrono::seconds(10);
  std::size_t slowest_bytes_per_second = 16UL << 10U;
  /// For a client to take any more of a reply.
  std::chrono::milliseconds send_time = std::chrono::seconds(30);
  /// Between requests. Longer than load balancers wait, so that they close first.
  std::chrono::milliseconds idle_time = std::chrono::seconds(75);
  /// For a new connection to begin a request once the server drains. Clients retry when a reused
  /// connection closes under them, but not when a new one does.
  std::chrono::milliseconds first_request_time = std::chrono::seconds(1);
};

} // namespace troupe::transport::http
