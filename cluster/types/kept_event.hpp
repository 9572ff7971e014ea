#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "cluster/types/event.hpp"

namespace troupe::cluster {

/// The most that a node keeps.
inline constexpr std::size_t event_capacity = 10000;

/// An event in one node's history.
struct kept_event {
  /// Rises with each event that this node learns of.
  std::uint64_t cursor = 0;
  /// Its cursor at the node where it happened.
  std::uint64_t origin_cursor = 0;
  event what;
};

struct event_query {
  /// Present: the first events past this cursor. Absent: the latest.
  std::optional<std::uint64_t> after;
  std::size_t limit = 100;
  std::optional<std::string> kind;
  std::optional<std::string> subject;
  std::optional<std::string> node;
  std::optional<std::string> by;
};

} // namespace troupe::cluster
