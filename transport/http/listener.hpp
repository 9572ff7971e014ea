#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace troupe::transport::http {

/// An address cannot be listened on. The text is one line for the user, with the way out.
class listen_error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// A bound port. It is apart from the server so that a command can fail on a taken port before it
/// does anything slow. Clients that connect before a server has it wait in the kernel's queue.
class listener {
public:
  /// Binds every address of `host`, which is a name or an IPv4 or IPv6 address. Port 0 picks a free
  /// port. Throws `listen_error`.
  listener(std::string host, std::uint16_t port);
  listener(listener&& other) noexcept;
  listener& operator=(listener&& other) noexcept;
  listener(const listener&) = delete;
  listener& operator=(const listener&) = delete;
  ~listener();

  [[nodiscard]] std::uint16_t port() const { return port_; }

  /// Such as `http://[::1]:8000`.
  [[nodiscard]] std::string url() const;

  /// Hands over the sockets, which are non-blocking and close on exec.
  [[nodiscard]] std::vector<int> release();

private:
  [[nodiscard]] std::string authority() const;
  /// Returns 0 or the `errno` that stopped it, and then holds no socket.
  int bind_all();
  void close_all();

  std::string host_;
  std::uint16_t port_;
  std::vector<int> sockets_;
};

} // namespace troupe::transport::http
