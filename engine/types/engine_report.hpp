#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/types/failures.hpp"
#include "engine/types/kv_letter.hpp"
#include "engine/types/pulse.hpp"
#include "engine/types/replica.hpp"
#include "engine/types/sequence.hpp"
#include "engine/types/step_costs.hpp"

namespace troupe::engine {

/// What a step, a refusal, a cancellation or a transfer has changed.
struct engine_report {
  std::vector<sequence_update> updates;
  replica_load load;
  /// Present after a step.
  std::optional<step_timing> step;
  /// See `engine_pulse`. It is about that step.
  bool was_held_up = false;
  /// The sequences that a transfer, or the rule for guarantees, kept from their turn in that step.
  std::vector<sequence_id> excused;
  std::vector<addressed_letter> letters;
  /// Present if it has changed.
  std::optional<kv_status> kv;
  /// Present once they have been measured, and whenever they have changed by much.
  std::optional<step_costs> costs;
  /// A step has been given up, for a guaranteed sequence.
  bool was_interrupted = false;
  /// For the operator, as an event: words to follow "replica ID ".
  std::optional<std::string> notice;
  /// Present: its worker waits to be ended, and the rest of the report is empty.
  std::optional<engine_failure> failure;
};

} // namespace troupe::engine
