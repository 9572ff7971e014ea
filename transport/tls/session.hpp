#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "transport/tls/context.hpp"

struct ssl_st;

namespace troupe::transport::tls {

/// What a client's hello and a server's alert begin with, and no plain protocol of ours does.
constexpr bool begins_tls(char first_byte) {
  return first_byte == '\x16' || first_byte == '\x15';
}

/// One end of a TLS connection, with no I/O: its owner carries bytes to and from the other end.
/// After any call, even one that threw, there may be more for `take_output`.
class session {
public:
  enum class role : std::uint8_t { client, server };

  session(const context& settings, role own);

  /// Returns what these bytes from the other end complete. Throws `tls_error`.
  std::string decrypt(std::string_view received);
  /// Holds the text back until the handshake is done.
  void encrypt(std::string_view plain);
  /// Tells the other end that nothing more will come.
  void finish();
  /// Appends what is to be sent to the other end.
  void take_output(std::string& output);

  [[nodiscard]] bool is_holding_back() const { return !held_back_.empty(); }
  [[nodiscard]] bool has_peer_finished() const;
  /// Whether the other end's verified certificate has this `node_identity`.
  [[nodiscard]] bool peer_is(const std::string& identity) const;

private:
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> state_;
  std::string held_back_;
};

} // namespace troupe::transport::tls
