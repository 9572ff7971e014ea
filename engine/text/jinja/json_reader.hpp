#pragma once

#include <string_view>

#include "engine/text/jinja/value.hpp"

namespace troupe::engine::jinja {

/// Keeps each object's keys in the order written. Throws `error`.
value read_json(std::string_view text);

} // namespace troupe::engine::jinja
