#pragma once

#include <optional>
#include <string>

#include "cluster/types/request_story.hpp"
#include "transport/http/message.hpp"

namespace troupe::transport::otlp {

/// From `traceparent` and `tracestate`. One that is not valid counts as absent, as W3C asks.
std::optional<cluster::trace_context> callers_span(const http::request& request);

/// In 32 hex digits.
std::string to_hex(cluster::trace_id id);

} // namespace troupe::transport::otlp
