#pragma once

#include <compare>
#include <cstdint>

#include "engine/types/sequence.hpp"

namespace troupe::engine {

/// The lesser runs first, and may take the other's room.
struct precedence {
  bool is_best_effort = true;
  std::int32_t priority = 0;

  auto operator<=>(const precedence&) const = default;
};

inline precedence precedence_of(const sequence_request& request) {
  return {!request.is_guaranteed, request.priority};
}

} // namespace troupe::engine
