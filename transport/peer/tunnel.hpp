#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <boost/asio/basic_stream_socket.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>

#include "transport/process/file_descriptor.hpp"
#include "transport/tls/session.hpp"
#include "transport/wire/peer_messages.hpp"

namespace troupe::transport::peer {

using stream_socket = boost::asio::basic_stream_socket<boost::asio::generic::stream_protocol,
                                                       boost::asio::io_context::executor_type>;

inline constexpr std::chrono::milliseconds tunnel_tick{500};

/// One TCP connection to another node, plain or through TLS. It carries records: four bytes of
/// length, big-endian, and that many bytes. The first is the preamble, an empty one is a heartbeat,
/// and the others are the bytes of a local socket pair. Only the I/O thread touches it.
class tunnel : public std::enable_shared_from_this<tunnel> {
public:
  enum class phase : std::uint8_t { unconnected, greeting, open, draining, closed };

  struct ending {
    std::string reason;
    /// The other end said something unacceptable, as against nothing more.
    bool is_refusal = false;
  };

  class owner {
  public:
    virtual ~owner() = default;
    /// The owner now calls `open` or `close`, or leaves the tunnel to time out.
    virtual void on_preamble(tunnel& subject, const wire::peer_preamble& preamble) = 0;
    /// The connection is gone. If the tunnel was open, it is now draining.
    virtual void on_cut(tunnel& subject, const ending& why) = 0;
    /// The holder of the local socket has read all that arrived, and has closed it.
    virtual void on_drained(tunnel& subject) = 0;
  };

  tunnel(boost::asio::io_context& context, owner& parent);

  void start(stream_socket connected, std::optional<tls::session> encryption);
  void say(const wire::peer_preamble& preamble);
  /// Returns the local socket, or a closed one if the process is out of descriptors.
  file_descriptor open();
  void close(const ending& why);
  /// Silence is counted in ticks and not by a clock, so that time in which this process did not
  /// run is not held against the other end.
  void tick();

  [[nodiscard]] phase current() const { return phase_; }
  [[nodiscard]] bool is_lively() const;
  /// Without TLS, anyone is who they say.
  [[nodiscard]] bool may_be(const std::string& identity) const {
    return !encryption_ || encryption_->peer_is(identity);
  }

private:
  /// A socket, read again only once what came from it has been passed on.
  struct side {
    stream_socket socket;
    std::array<char, 32UL << 10U> received{};
    bool is_reading = false;
    std::string waiting;
    /// Not empty exactly while a write is under way.
    std::string writing;

    [[nodiscard]] bool is_flushed() const { return waiting.empty() && writing.empty(); }
  };

  void pump();
  void read(side& source);
  void write(side& target);
  void on_failed(side& broken, const boost::system::error_code& error);
  void from_remote(std::string_view bytes);
  void read_records();
  void send_record(std::string_view bytes);
  void finish_draining();

  owner& owner_;
  phase phase_ = phase::unconnected;
  side remote_;
  side local_;
  std::optional<tls::session> encryption_;
  std::string unread_;
  bool has_received_ = false;
  bool has_preamble_ = false;
  bool has_sent_since_tick_ = false;
  /// Since the phase began; while it is open, since the other end was heard.
  std::uint32_t ticks_ = 0;
};

} // namespace troupe::transport::peer
