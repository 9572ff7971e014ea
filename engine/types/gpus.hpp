#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace troupe::engine {

/// The first with bf16 on its tensor cores, as in sm_80.
inline constexpr std::uint32_t least_gpu_architecture = 80;

/// One GPU, as its driver last showed it.
struct gpu_state {
  /// As nvidia-smi has them.
  std::uint32_t number = 0;
  std::string uuid;
  std::string name;
  std::uint32_t architecture = 0;
  /// What can be granted: the most that has been seen free.
  std::uint64_t memory_bytes = 0;
  std::uint64_t free_bytes = 0;
  /// The shares of the time in which a kernel ran, and in which its memory was read or written.
  double busy = 0;
  double memory_busy = 0;
  /// Present: why it is set aside.
  std::optional<std::string> trouble;

  bool operator==(const gpu_state&) const = default;
};

struct gpu_inventory {
  std::vector<gpu_state> devices;
  /// Why there are none, as in "it has no NVIDIA driver".
  std::string absence;
  /// There would be some, but for a driver that does not work.
  bool is_broken = false;
  /// The program has been built with its CUDA engine.
  bool has_engine = false;

  bool operator==(const gpu_inventory&) const = default;
};

struct gpu_grant {
  std::uint32_t number = 0;
  std::string uuid;
  std::uint64_t memory_bytes = 0;
  std::string name;

  bool operator==(const gpu_grant&) const = default;
};

} // namespace troupe::engine
