#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>

namespace troupe::transport {

struct listed_process {
  std::int32_t pid = 0;
  std::int32_t parent = 0;
  /// Tells it from a later process with the same pid.
  std::uint64_t start_ticks = 0;
};

/// All the machine's processes at one moment.
struct process_table {
  std::map<std::int32_t, listed_process> by_pid;
  std::multimap<std::int32_t, listed_process> by_parent;
  std::chrono::steady_clock::time_point taken_at;
};

/// One that is at most `max_age` old. All callers share it, or the work of watching a node's
/// workers would grow with the square of their number. Any thread may call this.
std::shared_ptr<const process_table> list_processes(std::chrono::milliseconds max_age);

} // namespace troupe::transport
