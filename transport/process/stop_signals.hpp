#pragma once

#include "transport/process/file_descriptor.hpp"

namespace troupe::transport {

/// Turns SIGINT and SIGTERM into events that a thread can wait for. Make it before any other
/// thread starts, so that all of them inherit the blocking of those signals, which is never undone.
class stop_signals {
public:
  /// Throws `std::system_error`.
  stop_signals();

  /// Blocks. Returns true for each signal, and false once `finish` has been called.
  [[nodiscard]] bool wait() const;

  /// Any thread may call it.
  void finish() const;

private:
  file_descriptor signals_;
  file_descriptor finished_;
};

} // namespace troupe::transport
