#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "transport/http/reply.hpp"
#include "transport/http/request_reader.hpp"

namespace troupe::transport::http {

/// Carries the bytes of one reply from any thread to its connection. What is put while the
/// connection is busy leaves in one piece.
class outbox {
public:
  enum class state : std::uint8_t {
    open,
    finished,
    /// Finished, and only closing the connection marks the end.
    finished_by_closing,
    /// Its writer let go without a word.
    unanswered,
    /// Its writer let go in mid-stream, or its reader is too far behind.
    broken,
  };

  /// `wake` tells the connection that there is something to take. A last call may come just after
  /// `detach`.
  outbox(std::size_t unsent_limit_bytes, std::function<void()> wake);

  void put(std::string bytes, state after);
  void on_abandoned(std::function<void()> notice);
  [[nodiscard]] bool abandoned() const;

  /// Appends all that was put to `bytes`.
  state take(std::string& bytes);
  [[nodiscard]] state current() const;
  /// The connection is done with it. An unfinished reply is abandoned by that.
  void detach();

private:
  mutable std::mutex mutex_;
  std::size_t unsent_limit_bytes_;
  std::string unsent_;
  state state_ = state::open;
  std::function<void()> wake_;
  bool woken_ = false;
  bool abandoned_ = false;
  std::function<void()> notice_;
};

/// A reply that frames what it is given as `form` asks, and puts that into `box`.
std::shared_ptr<reply> make_reply(std::shared_ptr<outbox> box, reply_form form);

/// A whole response as it goes on the wire.
std::string serialize(const response& whole, reply_form form);

} // namespace troupe::transport::http
