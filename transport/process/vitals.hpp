#pragma once

#include <cstdint>

#include "cluster/types/process_vitals.hpp"

namespace troupe::transport {

enum class vitals_depth : std::uint8_t {
  /// Counts no threads.
  process,
  /// Reads one more file for each thread.
  threads,
};

/// From `/proc`, without waiting for the process or a disk. What cannot be read is left at zero.
cluster::process_vitals read_vitals(std::int32_t pid, vitals_depth depth);

} // namespace troupe::transport
