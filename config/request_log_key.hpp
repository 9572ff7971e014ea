#pragma once

#include <optional>

#include "config/document/entry.hpp"
#include "config/endpoint_settings.hpp"

namespace troupe::config {

/// It takes `true`, `false`, or a table, which also turns the log on.
key_rule request_log_key(std::optional<request_log_settings>& log);

} // namespace troupe::config
