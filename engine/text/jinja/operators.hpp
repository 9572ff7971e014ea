#pragma once

#include <cstdint>
#include <string_view>

#include "engine/text/jinja/value.hpp"

/// Python's operators. Integers have 64 bits, and overflow is an `error`.
namespace troupe::engine::jinja {

using binary_operator = value (*)(const value&, const value&);

/// By its symbol, such as "+", "<=" or "not in". Null if there is none.
binary_operator find_operator(std::string_view symbol);

value add(const value& left, const value& right);
value negate(const value& number);
value multiply(const value& left, const value& right);
value remainder(const value& left, const value& right);
bool is_less(const value& left, const value& right);
bool contains(const value& whole, const value& part);

/// A string's is in characters, as are its indices.
std::int64_t length(const value& source);
/// `source[key]`, or undefined.
value subscript(const value& source, const value& key);
/// `source[start:stop:step]`, with absent values for the bounds left out.
value slice(const value& source, const value& start, const value& stop, const value& step);

} // namespace troupe::engine::jinja
