#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "cluster/types/relay_messages.hpp"

namespace troupe::cluster {

inline constexpr std::chrono::milliseconds session_tick{250};
inline constexpr std::chrono::seconds session_silence_limit{5};

/// One end of the traffic between an origin and a host.
///
/// Frames can be lost in a broken link or in the mailbox of any actor on the way. Each end numbers
/// what it sends and sends something at every tick, so the other soon sees a gap or silence.
/// Nothing is sent again: the session ends, the host cancels its attempts, and the origin makes new
/// ones.
class relay_session {
public:
  explicit relay_session(std::uint64_t id) : id_(id) {}

  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] std::uint64_t frames_read() const { return received_; }

  [[nodiscard]] session_stamp next_stamp() { return {id_, sent_++}; }

  /// For a frame of this session. Returns whether the session goes on.
  [[nodiscard]] bool accept(const session_stamp& stamp) {
    silence_ = {};
    return !stamp.is_last && stamp.serial == received_++;
  }

  /// Returns whether the session goes on. Silence is counted in ticks, so an end that was itself
  /// frozen or starved does not blame the other.
  [[nodiscard]] bool tick() {
    silence_ += session_tick;
    return silence_ <= session_silence_limit;
  }

private:
  std::uint64_t id_;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
  std::chrono::milliseconds silence_{};
};

struct transmit_frame {
  std::string node;
  relay_message message;
};

/// For a replica of this node.
struct start_work {
  relayed_work work;
  bool is_local = false;
};

struct stop_work {
  replica_id replica;
  relayed_cancel cancel;
};

/// A `host_report` is for this node's own ingress and router.
using relay_effect = std::variant<transmit_frame, start_work, stop_work, host_report>;
using relay_effects = std::vector<relay_effect>;

} // namespace troupe::cluster
