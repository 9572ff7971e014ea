#pragma once

#include <cstdint>
#include <string>

#include "transport/process/file_descriptor.hpp"

namespace troupe::transport {

/// A TCP socket that is bound and listening. It is opened before anything slow happens, so that a
/// port in use is reported at once.
struct listener {
  file_descriptor socket;
  bool is_ipv6 = false;
  /// Only this machine can connect.
  bool is_loopback = true;
  /// As in `http://127.0.0.1:8000`, with the port that was really bound.
  std::string url;
};

/// `host` is a name or an address, and port 0 takes any free one. Throws `std::runtime_error` with
/// one line for the user.
listener listen_on(const std::string& host, std::uint16_t port);

/// Whether `listen_on` would bind an address that only this machine can reach. Throws like it.
bool is_loopback(const std::string& host);

} // namespace troupe::transport
