#pragma once

#include <string>
#include <string_view>

#include "engine/schema/schema_source.hpp"

namespace troupe::engine {

/// XGrammar passes over many keywords without a word. This rewrites a schema with only those that
/// it enforces, so that whatever fits the result fits the original. With a `type`, only values of
/// that type are left. Throws `request_error`, which names the keyword.
std::string enforceable_schema(const json_schema& schema, std::string_view type = {});

} // namespace troupe::engine
