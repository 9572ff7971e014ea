#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "engine/types/replica.hpp"
#include "engine/types/sequence.hpp"

namespace troupe::engine {

/// All that a scheduler knows of its model and device.
struct scheduler_limits {
  std::uint32_t vocabulary_size = 0;
  std::uint32_t max_context = 0;
  std::uint32_t kv_blocks = 0;
  std::uint32_t step_tokens = 0;
  /// Less than `step_tokens`, so that a step has room for all running streams and for a prompt.
  std::uint32_t max_running = 0;
  /// Preempted sequences return to the queue even if it is full.
  std::uint32_t max_waiting = 0;
  std::uint32_t picture_row_bytes = 0;
};

scheduler_limits limits_for(const replica_facts& facts, std::uint32_t step_tokens);

/// Why the request can never run within these limits, with the numbers. Absent if it can.
std::optional<std::string> find_fault(const sequence_request& request,
                                      const scheduler_limits& limits);

} // namespace troupe::engine
