#pragma once

#include <string>
#include <string_view>

#include "tools/shell/api_client.hpp"

// People write `3` or `2:8` for what the API has as `{"min", "max"}`.

namespace troupe::tools::shell {

std::string replicas_text(const json& range);

/// Whether it is `replicas`, `concurrency`, `prefill` or `decode`.
bool is_count_key(std::string_view key);

/// The value of one of those keys. Throws `config::config_error`.
json parse_replica_range(std::string_view key, std::string_view text);

} // namespace troupe::tools::shell
