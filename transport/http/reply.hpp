#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "transport/http/message.hpp"

namespace troupe::transport::http {

/// The way back to the client of one request: either one `send`, or `begin_stream`, any number of
/// `write`s and `finish`. Any thread may call it, and no call blocks. Calls do nothing once the
/// client is gone. Dropping it unfinished gives a 500, or cuts off a stream that has begun.
class reply {
public:
  reply() = default;
  reply(const reply&) = delete;
  reply& operator=(const reply&) = delete;
  virtual ~reply() = default;

  virtual void send(response whole) = 0;

  /// Starts a 200 of unknown length.
  virtual void begin_stream(const std::vector<header>& headers) = 0;
  virtual void write(std::string_view bytes) = 0;
  virtual void finish() = 0;

  /// `notice` is called once, on any thread, if the client leaves or falls too far behind before
  /// the reply is finished; at once if that has already happened. It must be quick.
  virtual void on_abandoned(std::function<void()> notice) = 0;

  [[nodiscard]] virtual bool abandoned() const = 0;
};

} // namespace troupe::transport::http
