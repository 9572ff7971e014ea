#pragma once

#include <string>
#include <vector>

#include "engine/schema/schema_source.hpp"

// What can be told about the values of a flat schema.

namespace troupe::engine {

/// Those that are written for it: its `type`, or else those that its keywords are about. Empty
/// without a `type`: any.
std::vector<std::string> written_types(const schema_node& flat);

/// Whether an object that is written for it may have properties that it does not name.
bool is_open(const schema_node& flat);

/// False only if the value is certain not to fit. It is exact for a scalar, but for `anyOf`,
/// `oneOf` and `multipleOf`.
bool may_admit(schema_source& source, const schema_node& flat, const schema_node& value);

/// True only if nothing that is written for `written` can fit `other`.
bool never_fits(schema_source& source, const schema_node& written, const schema_node& other);

} // namespace troupe::engine
