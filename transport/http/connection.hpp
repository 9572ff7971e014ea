#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_set>

#include "transport/http/doorbell.hpp"
#include "transport/http/outbox.hpp"
#include "transport/http/request_reader.hpp"
#include "transport/http/server.hpp"

namespace troupe::transport::http {

class connection;

/// What the connections of one server share. Only its I/O thread touches it.
struct connection_pool {
  service served;
  limits bounds;
  std::shared_ptr<doorbell> bell = std::make_shared<doorbell>();
  std::unordered_set<std::shared_ptr<connection>> open;
  std::size_t arriving_bytes = 0;
  bool draining = false;
  std::function<void(const std::shared_ptr<connection>&)> on_closed;
  std::function<void()> on_handled;
};

/// HTTP over one client's bytes: requests in turn, each with its limits and deadlines. A subclass
/// moves the bytes, in plain or through TLS, and reports back through the protected calls.
class connection : public std::enable_shared_from_this<connection> {
public:
  using clock = std::chrono::steady_clock;

  explicit connection(connection_pool& pool) : pool_(pool) {}
  connection(const connection&) = delete;
  connection& operator=(const connection&) = delete;
  virtual ~connection() = default;

  void start();
  /// Ends the connection unless a request is on its way in or out. A new one gets a moment for
  /// its first.
  void close_if_idle();
  void close();
  /// Its reply has rung the bell.
  void on_woken();

protected:
  void on_received(std::string_view bytes);
  void on_stream_ended();
  void on_sent(std::size_t count);
  void on_alarm();
  void refuse(const protocol_error& why);

private:
  /// `parting`: the last reply is out. Closing on unread bytes would reset the connection, and the
  /// client might lose that reply, so they are read and dropped for a while.
  enum class phase : std::uint8_t { idle, receiving, replying, parting, closed };

  /// Leads to `on_received`, or to `on_stream_ended`.
  virtual void receive_some() = 0;
  /// Leads to `on_sent` or `close`. The bytes stay put until then.
  virtual void send_some(std::string_view bytes) = 0;
  virtual void end_sending() = 0;
  virtual void close_stream() = 0;
  /// Leads to `on_alarm`, in place of any earlier alarm.
  virtual void set_alarm(clock::time_point when) = 0;

  void keep_receiving();
  void read_request();
  std::shared_ptr<reply> begin_reply(reply_form form);
  void flush();
  void end_reply(bool must_close);
  void forget_request();
  void set_deadline(std::optional<clock::time_point> when);

  connection_pool& pool_;
  phase phase_ = phase::idle;

  std::string unread_;
  bool receiving_ = false;
  std::optional<request_reader> reader_;
  clock::time_point request_began_;
  std::size_t request_bytes_ = 0;

  reply_form form_;
  std::shared_ptr<outbox> outbox_;
  /// Not empty exactly while a send is under way.
  std::string sending_;
  std::size_t sent_ = 0;
  bool has_replied_ = false;
  clock::time_point parting_began_;

  std::optional<clock::time_point> deadline_;
  std::optional<clock::time_point> alarm_;
};

} // namespace troupe::transport::http
