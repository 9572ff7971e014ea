#pragma once

#include <chrono>
#include <ctime>
#include <string>

#include <fmt/chrono.h>

namespace troupe::transport::json {

/// As in `2026-03-01T12:00:00.123Z`.
inline std::string utc_time(std::chrono::milliseconds unix_time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(unix_time);
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(static_cast<std::time_t>(seconds.count())),
                     (unix_time - seconds).count());
}

} // namespace troupe::transport::json
