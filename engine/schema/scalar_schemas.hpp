#pragma once

#include <string>

#include "engine/schema/schema_source.hpp"

// The enforceable forms of a flat schema's strings and numbers: `false` if it has none.

namespace troupe::engine {

schema_node string_schema(schema_source& source, const schema_node& flat);
schema_node number_schema(const schema_source& source, const schema_node& flat, bool is_whole);

/// JSON Schema looks for a pattern anywhere in a string, and XGrammar has it match all of one.
std::string anchored_pattern(schema_source& source, const std::string& pattern);

} // namespace troupe::engine
