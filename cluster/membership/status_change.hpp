#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "cluster/types/node_status.hpp"

namespace troupe::cluster {

enum class status_change : std::uint8_t {
  none,
  /// Only in what changes with every request. That can wait, and matters to few.
  load,
  substance,
};

status_change change_between(const node_status& before, const node_status& after);

bool differ_only_in_load(std::vector<replica_view> before, const std::vector<replica_view>& after);

/// How long news of load is gathered before it makes a view. A view costs in proportion to the
/// nodes, so a node spends as much on them in a large cluster as in a small one.
std::chrono::milliseconds load_delay(std::size_t nodes);

} // namespace troupe::cluster
