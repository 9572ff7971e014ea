#pragma once

#include <string_view>

#include "engine/text/jinja/value.hpp"

namespace troupe::engine::jinja {

/// A filter, a test or a method: `self | name(given)`, `self is name(given)`, `self.name(given)`.
using builtin = value (*)(const value& self, const arguments& given);

/// Null if there is none. As in the sandbox of `transformers`, no method changes its value.
builtin find_method(const value& self, std::string_view name);

/// These throw `error` for a name that they do not know.
value apply_filter(std::string_view name, const value& self, const arguments& given);
bool apply_test(std::string_view name, const value& self, const arguments& given);

} // namespace troupe::engine::jinja
