#pragma once

#include <cstdint>
#include <optional>

#include "engine/model/architecture.hpp"
#include "engine/model/files/settings.hpp"

// These throw `model_error`.

namespace troupe::engine {

/// A null turns the window off, while a missing field means 4096.
std::optional<std::uint32_t> read_sliding_window(const settings& config);

/// Gives the window to the layers that `layer_types` names, or else to all from `first_layer` on.
void place_windows(const settings& config, std::optional<std::uint32_t> window,
                   std::uint32_t first_layer, architecture& shape);

} // namespace troupe::engine
