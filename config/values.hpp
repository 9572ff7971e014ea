#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Readers of single values. Each throws `config_error`, with a text that is to follow the name of
// the flag or key.

namespace troupe::config {

/// Decimal digits only.
std::uint32_t parse_whole_number(std::string_view text, std::uint32_t least, std::uint32_t most);

/// With or without a fraction.
double parse_number(std::string_view text, double least, double most);

/// Seconds, from a number and a unit as in `500ms`, `2s`, `10m`, `1.5h` or `7d`. A number alone is
/// seconds.
double parse_seconds(std::string_view text, double least, double most);

/// In a form that `parse_seconds` gives the same number back for.
std::string format_seconds(double seconds);

/// A key or token, which has to fit in an `Authorization` header. The error never quotes it.
std::string parse_secret(std::string_view text);

/// The error never quotes the text, which may be the secret that the variable was meant to hold.
std::string parse_variable_name(std::string_view text);

std::uint32_t parse_cpus(std::string_view text);

/// Bytes, from a number and a unit as in `512MiB` or `1.5 GB`. At least 1 MiB.
std::uint64_t parse_memory(std::string_view text);

/// In the largest unit that loses nothing, so that `parse_memory` gives the same number back.
std::string format_memory(std::uint64_t bytes);

/// Of the ASCII letters only.
std::string lower_case(std::string_view text);

} // namespace troupe::config
