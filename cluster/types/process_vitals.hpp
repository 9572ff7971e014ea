#pragma once

#include <cstdint>

#include "cluster/types/time.hpp"

namespace troupe::cluster {

/// What the kernel says of a process, which needs no help from the process.
struct process_vitals {
  /// By a signal or a debugger.
  bool is_stopped = false;
  /// Of all its threads, since its start.
  duration cpu_time{};
  /// Those that run, or wait for a core or a disk.
  std::uint32_t active_threads = 0;
  /// Of those, the ones that wait for a disk.
  std::uint32_t blocked_threads = 0;
  /// These two are known only of a confined process. It has been held back by its quota for this
  /// long, and has taken this share of its memory.
  duration throttled_time{};
  double memory_share = 0;
  /// Filled in from the view, for a worker with a GPU: the share of its memory that is taken, and
  /// whether it is at work, and reading that memory, nearly all the time.
  double gpu_memory_share = 0;
  bool is_gpu_saturated = false;
};

} // namespace troupe::cluster
