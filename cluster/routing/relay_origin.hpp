#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "cluster/routing/relay_session.hpp"

namespace troupe::cluster {

/// Well below what breaks a link, which would interrupt every stream on it. Past this, an attempt
/// ends as if its replica's queue were full.
inline constexpr std::size_t max_unread_work_bytes = std::size_t{32} << 20U;

/// The attempts that this node has sent to others. Each is reported finished or lost exactly once,
/// unless all of it is cancelled first.
class relay_origin {
public:
  /// Sessions count up from `first_session`, which is drawn at random.
  explicit relay_origin(std::uint64_t first_session) : next_session_(first_session) {}

  void send(const std::string& node, relayed_work work);
  /// An unknown attempt is ignored.
  void cancel(const relayed_cancel& order);
  void cancel_all();

  void receive(const std::string& node, host_frame frame);
  /// `why` completes a sentence that starts with the node.
  void lose(const std::string& node, std::string_view why);

  /// Call it every `session_tick`, unless it is idle.
  void tick();
  [[nodiscard]] bool is_idle() const { return hosts_.empty(); }

  [[nodiscard]] relay_effects take_effects() { return std::exchange(effects_, {}); }

private:
  struct sent_work {
    std::uint64_t serial = 0;
    std::size_t bytes = 0;
  };

  struct host {
    relay_session session;
    std::set<attempt_id> attempts;
    std::deque<sent_work> unread;
    std::size_t unread_bytes = 0;
  };

  void refuse(const std::string& node, attempt_id attempt);
  void end_session(const std::string& node, std::uint64_t session);

  std::uint64_t next_session_;
  std::map<std::string, host> hosts_;
  relay_effects effects_;
};

} // namespace troupe::cluster
