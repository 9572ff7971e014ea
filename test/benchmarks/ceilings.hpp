#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "engine/cpu/system/thread_pool.hpp"
#include "engine/types/replica.hpp"

namespace troupe::benchmarks {

/// What this machine can do at best, measured with none of the engine's kernels.
class ceilings {
public:
  explicit ceilings(std::size_t threads) : threads_(threads) {}

  /// Multiplications and additions a second, of the instruction that the named kernels rest on,
  /// with all operands in registers. Absent where there is no such loop for them.
  std::optional<double> matrix_rate(std::string_view kernels, engine::quantization format);

  /// Bytes a second, of the fastest of several ways to read through `memory` and do nothing else.
  double memory_bandwidth(std::span<const std::byte> memory);

private:
  /// Runs `body(task)` for each of `tasks` on all threads.
  template <class Body>
  double seconds_of(const Body& body);

  engine::cpu::thread_pool threads_;
};

} // namespace troupe::benchmarks
