#pragma once

#include <filesystem>

#include "tools/sim/fleet/profile.hpp"

namespace troupe::tools::sim {

/// Reads the JSON that a worker stores. Throws `usage_error`.
profile read_calibration(const std::filesystem::path& file);

} // namespace troupe::tools::sim
