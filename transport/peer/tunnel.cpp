#include "transport/peer/tunnel.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <cstring>

#include <fmt/core.h>

namespace troupe::transport::peer {
namespace {

using boost::system::error_code;

constexpr std::chrono::seconds patience{4};
constexpr std::uint32_t patience_ticks = patience / tunnel_tick;
/// A live end is heard at least every second tick.
constexpr std::uint32_t lively_ticks = 3;

constexpr std::size_t length_bytes = sizeof(std::uint32_t);
constexpr std::size_t preamble_limit_bytes = 4UL << 10U;
constexpr std::size_t record_limit_bytes = 1UL << 20U;

constexpr const char* foreign_protocol = "it does not speak the protocol of Troupe's nodes";

} // namespace

tunnel::tunnel(boost::asio::io_context& context, owner& parent)
    : owner_(parent), remote_{stream_socket(context)}, local_{stream_socket(context)} {}

void tunnel::start(stream_socket connected, std::optional<tls::session> encryption) {
  phase_ = phase::greeting;
  remote_.socket = std::move(connected);
  encryption_ = std::move(encryption);
  pump();
}

void tunnel::say(const wire::peer_preamble& preamble) {
  const wire::frame bytes = wire::encode_preamble(preamble);
  send_record({bytes.data(), bytes.size()});
  pump();
}

file_descriptor tunnel::open() {
  std::array<int, 2> ends{-1, -1};
  ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data());
  file_descriptor own(ends[0]);
  file_descriptor other(ends[1]);
  error_code error;
  if (!own.is_open() || local_.socket.assign({AF_UNIX, 0}, own.get(), error)) {
    return file_descriptor(-1);
  }
  static_cast<void>(own.release());
  phase_ = phase::open;
  ticks_ = 0;
  return other;
}

void tunnel::close(const ending& why) {
  if (phase_ == phase::draining || phase_ == phase::closed) {
    return;
  }
  const std::shared_ptr<tunnel> self = shared_from_this();
  // Asio tries a write at once, so a refusal or a TLS alert still leaves.
  write(remote_);
  error_code ignored;
  static_cast<void>(remote_.socket.close(ignored));
  phase_ = phase_ == phase::open ? phase::draining : phase::closed;
  ticks_ = 0;
  owner_.on_cut(*this, why);
  pump();
}

void tunnel::tick() {
  // While the local end is behind, the other end is not listened to.
  const bool is_excused = phase_ == phase::open && !remote_.is_reading;
  if (!is_excused && ++ticks_ > patience_ticks) {
    if (phase_ == phase::draining) {
      finish_draining();
    } else {
      close({fmt::format("it was silent for {} s", patience.count())});
    }
  } else if (phase_ == phase::open && !std::exchange(has_sent_since_tick_, false) &&
             remote_.is_flushed()) {
    send_record({});
    has_sent_since_tick_ = false;
    pump();
  }
}

bool tunnel::is_lively() const {
  return phase_ == phase::open && ticks_ < lively_ticks;
}

void tunnel::pump() {
  if (phase_ == phase::greeting || phase_ == phase::open) {
    write(remote_);
    write(local_);
    if (local_.is_flushed()) {
      read(remote_);
    }
    if (phase_ == phase::open && remote_.is_flushed()) {
      read(local_);
    }
  } else if (phase_ == phase::draining) {
    write(local_);
    read(local_);
    if (error_code ignored; local_.is_flushed()) {
      static_cast<void>(local_.socket.shutdown(stream_socket::shutdown_send, ignored));
    }
  }
}

void tunnel::read(side& source) {
  if (std::exchange(source.is_reading, true)) {
    return;
  }
  source.socket.async_read_some(
      boost::asio::buffer(source.received),
      [this, self = shared_from_this(), &source](error_code error, std::size_t count) {
        source.is_reading = false;
        if (error) {
          on_failed(source, error);
        } else if (&source == &remote_) {
          from_remote({source.received.data(), count});
        } else if (phase_ == phase::open) {
          send_record({source.received.data(), count});
        }
        pump();
      });
}

void tunnel::write(side& target) {
  if (&target == &remote_ && encryption_) {
    encryption_->take_output(target.waiting);
  }
  if (!target.writing.empty() || target.waiting.empty()) {
    return;
  }
  target.writing.swap(target.waiting);
  target.socket.async_write_some(
      boost::asio::const_buffer(target.writing.data(), target.writing.size()),
      [this, self = shared_from_this(), &target](error_code error, std::size_t count) {
        if (error) {
          on_failed(target, error);
        } else {
          target.waiting.insert(0, target.writing, count);
        }
        target.writing.clear();
        pump();
      });
}

void tunnel::on_failed(side& broken, const error_code& error) {
  if (&broken == &local_) {
    close({"this node's actor system ended it"});
    finish_draining();
  } else {
    close({error == boost::asio::error::eof ? "it closed the connection" : error.message()});
  }
}

void tunnel::from_remote(std::string_view bytes) {
  if (phase_ != phase::greeting && phase_ != phase::open) {
    return;
  }
  ticks_ = phase_ == phase::open ? 0 : ticks_;
  if (!std::exchange(has_received_, true) && !encryption_ && tls::begins_tls(bytes.front())) {
    close({"it uses TLS, and this node has no tls_dir", true});
    return;
  }
  try {
    unread_ += encryption_ ? encryption_->decrypt(bytes) : std::string(bytes);
    read_records();
  } catch (const tls::tls_error& error) {
    close({fmt::format("TLS failed: {}", error.what()), true});
  } catch (const wire::wire_error& error) {
    close({error.what(), true});
  }
}

void tunnel::read_records() {
  std::string_view rest = unread_;
  while (rest.size() >= length_bytes && (phase_ == phase::greeting || phase_ == phase::open)) {
    std::uint32_t length = 0;
    std::memcpy(&length, rest.data(), length_bytes);
    length = ntohl(length);
    const bool is_out_of_turn = has_preamble_ && phase_ != phase::open;
    if (is_out_of_turn || length > (has_preamble_ ? record_limit_bytes : preamble_limit_bytes)) {
      throw wire::wire_error(foreign_protocol);
    }
    if (rest.size() < length_bytes + length) {
      break;
    }
    const std::string_view record = rest.substr(length_bytes, length);
    rest.remove_prefix(length_bytes + length);
    if (std::exchange(has_preamble_, true)) {
      local_.waiting += record;
    } else if (const auto preamble = wire::decode_preamble({record.begin(), record.end()})) {
      owner_.on_preamble(*this, *preamble);
    } else {
      throw wire::wire_error(foreign_protocol);
    }
  }
  unread_.erase(0, unread_.size() - rest.size());
}

void tunnel::send_record(std::string_view bytes) {
  const std::uint32_t length = htonl(static_cast<std::uint32_t>(bytes.size()));
  std::string record(reinterpret_cast<const char*>(&length), length_bytes);
  record += bytes;
  if (encryption_) {
    encryption_->encrypt(record);
  } else {
    remote_.waiting += record;
  }
  has_sent_since_tick_ = true;
}

void tunnel::finish_draining() {
  if (std::exchange(phase_, phase::closed) == phase::draining) {
    error_code ignored;
    static_cast<void>(local_.socket.close(ignored));
    owner_.on_drained(*this);
  }
}

} // namespace troupe::transport::peer
