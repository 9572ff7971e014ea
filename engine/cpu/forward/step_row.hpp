#pragma once

#include <cstddef>
#include <string_view>

#include "engine/device/step_batch.hpp"

namespace troupe::engine::cpu {

/// One token of a step.
struct step_row {
  const segment* owner = nullptr;
  std::size_t position = 0;
  /// Counted through all segments, as readouts do.
  std::size_t index = 0;
  /// Empty unless it is a picture token.
  std::string_view picture;
};

} // namespace troupe::engine::cpu
