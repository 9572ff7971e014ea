#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "cluster/replicas/restart_backoff.hpp"
#include "cluster/types/time.hpp"

namespace troupe::cluster {

enum class restart_strategy : std::uint8_t {
  one_for_one,
  /// The children share state, so one's failure ends the others, and all start again together.
  one_for_all,
};

std::string_view to_string(restart_strategy strategy);

struct start_child {
  std::size_t child = 0;
};

struct stop_child {
  std::size_t child = 0;
};

/// Call `tick` at this time.
struct wake_at {
  time_point when;
};

/// Restarting has not helped. The supervisor fails, and its own parent takes over.
struct escalate {
  std::size_t child = 0;
};

using supervision_effect = std::variant<start_child, stop_child, wake_at, escalate>;
using supervision_effects = std::vector<supervision_effect>;

/// What a supervisor does when its children, numbered in the order in which they start, end.
class restart_policy {
public:
  /// Failures of one child in a row, each soon after its start, that make a supervisor escalate.
  static constexpr std::uint32_t max_failures = 8;

  restart_policy(restart_strategy strategy, std::size_t children);

  /// Starts the children that are due, which at first is all of them.
  [[nodiscard]] supervision_effects tick(time_point now);

  /// For any end of a child that was started, whether or not it was asked for.
  [[nodiscard]] supervision_effects ended(std::size_t child, time_point now,
                                          bool may_escalate = true);

  /// The child is not started again.
  [[nodiscard]] supervision_effects dismiss(std::size_t child);

  /// Whether its end would be a failure.
  [[nodiscard]] bool is_running(std::size_t child) const;

private:
  enum class phase : std::uint8_t { waiting, running, stopping, dismissed };

  struct child_state {
    phase at = phase::waiting;
    /// When it started, or when it is due.
    time_point when = time_point::min();
    restart_backoff backoff;
  };

  restart_strategy strategy_;
  std::vector<child_state> children_;
};

} // namespace troupe::cluster
