#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "cluster/types/admin_outcome.hpp"
#include "cluster/types/cluster_view.hpp"

namespace troupe::cluster {

inline constexpr std::chrono::seconds command_timeout{10};
inline constexpr std::size_t max_open_commands = 256;

admin_outcome unknown_outcome(const std::string& reason);

/// The commands that a node has sent and not yet answered. Each is answered exactly once, and a
/// change only when the node's own view shows it, so that the operator's next read does too.
class open_commands {
public:
  using answerer = std::function<void(admin_outcome)>;

  /// `first_id` is random, so that a reply to an earlier desk is not taken for one to this.
  explicit open_commands(std::uint64_t first_id) : next_id_(first_id) {}

  /// Returns the id to send the command with, or answers at once that it cannot be sent. Without a
  /// `node` it was for the leader, and there is none.
  std::optional<std::uint64_t> add(const std::optional<std::string>& node, answerer answer,
                                   const cluster_view& view, time_point now);

  void hear(const std::string& node, std::uint64_t id, admin_outcome outcome,
            const cluster_view& view);
  /// Also ends those whose time is up; a view comes at least each second.
  void follow(const cluster_view& view, time_point now);
  void lose_link(const std::string& node);
  void abandon_all();

private:
  struct command {
    std::string node;
    answerer answer;
    time_point deadline;
    /// Present: it waits only for the view.
    std::optional<admin_outcome> outcome;
  };

  /// Answers and forgets each command for which `verdict` gives an outcome.
  void settle(const std::function<std::optional<admin_outcome>(const command&)>& verdict);

  std::uint64_t next_id_;
  std::map<std::uint64_t, command> commands_;
};

} // namespace troupe::cluster
