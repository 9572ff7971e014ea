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

/// Bytes, from a number and a unit as in `512MiB` or `1.5 GB`. At least 1 MiB.
std::uint64_t parse_memory(std::string_view text);

/// In the largest unit that loses nothing, so that `parse_memory` gives the same number back.
std::string format_memory(std::uint64_t bytes);

/// Of the ASCII letters only.
std::string lower_case(std::string_view text);

} // namespace troupe::config
