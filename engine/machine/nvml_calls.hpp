#pragma once

// The little of NVML's binary interface that we use. A toolkit may come without its header.

namespace troupe::engine::nvml {

enum class status : int {
  success = 0,
  not_supported = 3,
  no_permission = 4,
  driver_not_loaded = 9,
  gpu_is_lost = 15,
  blocked_by_system = 17,
  version_mismatch = 18,
  no_gpu_found = 28,
};

using device = struct opaque_device*;

struct memory_bytes {
  unsigned long long total;
  unsigned long long free;
  unsigned long long used;
};

struct busy_percents {
  unsigned gpu;
  unsigned memory;
};

/// Enough for a name or a UUID.
inline constexpr unsigned text_bytes = 96;
inline constexpr int uncorrected_errors = 1;
inline constexpr int since_driver_load = 0;

} // namespace troupe::engine::nvml
