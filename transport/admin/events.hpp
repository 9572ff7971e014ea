#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/types/kept_event.hpp"

namespace troupe::transport::admin {

/// The body of `GET /admin/v1/events`.
std::string encode_event_list(std::span<const cluster::kept_event> events);

/// As they are kept on disk: one JSON object a line.
std::string encode_event_lines(std::span<const cluster::kept_event> events);

/// Skips lines that cannot be read, such as one that a crash has cut short.
std::vector<cluster::kept_event> decode_event_lines(std::string_view text);

} // namespace troupe::transport::admin
