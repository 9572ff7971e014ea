#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Readers of single values. Each throws `config_error`, with a text that is to follow the name of
// the flag or key.

namespace troupe::config {

/// Decimal digits only.
std::uint32_t parse_whole_number(std::string_view text, std::uint32_t least, std::uint32_t most);

/// A key or token, which has to fit in an `Authorization` header. The error never quotes it.
std::string parse_secret(std::string_view text);

} // namespace troupe::config
