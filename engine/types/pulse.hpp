#pragma once

#include <cstdint>

namespace troupe::engine {

/// What the time of a step depends on.
struct step_size {
  std::uint32_t tokens = 0;
  /// Positions of the KV cache that it reads, summed over its sequences.
  std::uint64_t context = 0;
  /// Pairs of a token and a position that it attends to.
  std::uint64_t attended = 0;
  /// Rows whose logits it computes.
  std::uint32_t readouts = 0;

  bool operator==(const step_size&) const = default;
};

struct step_timing {
  step_size size;
  /// By the wall clock.
  std::uint64_t microseconds = 0;
  /// The part of that in which other programs had its cores.
  std::uint64_t waiting_microseconds = 0;

  bool operator==(const step_timing&) const = default;
};

/// What an engine is doing at one moment.
struct engine_pulse {
  /// It has nothing that it could compute.
  bool is_idle = true;
  /// Of the step under way. Empty between steps.
  step_size step;
  /// A step has at least this much room for prompts.
  std::uint32_t prompt_tokens_per_step = 1;
  /// Transfers, or prompts computed for peers, may be keeping its sequences from their turn.
  bool is_held_up = false;
  /// An engine that takes jobs may know that the work under way can rightly take this long.
  std::uint32_t patience_seconds = 0;

  bool operator==(const engine_pulse&) const = default;
};

} // namespace troupe::engine
