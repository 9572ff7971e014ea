#pragma once

#include <chrono>
#include <optional>
#include <string_view>

namespace troupe::tools {

/// Reads "2023-11-16 18:15:46.68", with a T for the space and a zone if it likes. Without a zone it
/// is UTC. Dates that put the year last are ambiguous, and refused.
std::optional<std::chrono::sys_time<std::chrono::microseconds>> parse_timestamp(
    std::string_view text);

} // namespace troupe::tools
