#pragma once

#include <stop_token>
#include <string>

#include "transport/process/child_process.hpp"

namespace troupe::transport {

struct finished_run {
  bool has_succeeded = false;
  /// Such as "exited with code 1".
  std::string how;
  /// The last few kilobytes of its standard output and standard error.
  std::string output;
};

/// A request to stop kills it. Throws `std::system_error`.
finished_run run_to_end(const child_command& command, const std::stop_token& stop);

} // namespace troupe::transport
