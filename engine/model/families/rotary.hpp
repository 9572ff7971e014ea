#pragma once

#include "engine/model/architecture.hpp"
#include "engine/model/files/settings.hpp"

namespace troupe::engine {

/// Sets `shape.rotary` from the config's rope fields and `shape.head_size`. YaRN also raises
/// `shape.max_context` to the length that it stretches to. Throws `model_error`.
void read_rotary(const settings& config, architecture& shape);

} // namespace troupe::engine
