#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace troupe::transport::tensors {

/// Reads a date whose year comes first, with or without a time, and writes it as
/// `2024-01-31T09:30:00`, with any fraction of a second. A time with an offset is moved to UTC.
std::optional<std::string> iso_datetime(std::string_view text);

} // namespace troupe::transport::tensors
