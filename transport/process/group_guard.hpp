#pragma once

#include <cstdint>

#include "transport/process/file_descriptor.hpp"

namespace troupe::transport {

/// Kills a process group when this process ends, even by `kill -9`.
///
/// The kernel offers that only for direct children. So the guard is a process in the group, which
/// waits for the end of a pipe that only this process can write to.
class group_guard {
public:
  /// Throws `std::system_error`.
  explicit group_guard(std::int32_t group);
  group_guard(const group_guard&) = delete;
  group_guard& operator=(const group_guard&) = delete;
  /// Dismisses the guard, and leaves the group alone.
  ~group_guard();

private:
  file_descriptor lifeline_{-1};
  std::int32_t pid_ = 0;
};

} // namespace troupe::transport
