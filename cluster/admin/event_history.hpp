#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "cluster/types/kept_event.hpp"

namespace troupe::cluster {

/// The latest events that one node knows of, its own and its peers'.
///
/// A cursor is the time in microseconds, or one more than the last if that is higher. So cursors go
/// on rising after a restart, even one that lost the end of the history or all of it.
class event_history {
public:
  /// `earlier` is what an earlier process kept, oldest first.
  explicit event_history(std::vector<kept_event> earlier = {});

  /// Without `origin_cursor` it happened on this node.
  const kept_event& add(event what, std::optional<std::uint64_t> origin_cursor,
                        std::chrono::milliseconds unix_time);

  /// The origin cursor of the last event from that node, or 0.
  [[nodiscard]] std::uint64_t latest_from(const std::string& node) const;

  /// Oldest first.
  [[nodiscard]] std::vector<kept_event> find(const event_query& query) const;

private:
  void keep(kept_event entry);

  std::deque<kept_event> entries_;
  std::map<std::string, std::uint64_t> latest_;
};

} // namespace troupe::cluster
