#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "config/document/entry.hpp"
#include "config/runtime_settings.hpp"

namespace troupe::config {

/// They stand among the other keys of an endpoint.
key_rules runtime_keys(runtime_settings& runtime);

// Each of these throws `config_error`, with a text that is to follow the name of the flag or key.

runtime_kind parse_runtime(std::string_view text);
outside_protocol parse_protocol(std::string_view text);
/// Splits a line into words at spaces. Quotes and backslashes work as in a shell, and nothing else
/// does.
std::vector<std::string> parse_command(std::string_view line);
/// Such a line, or a list of words.
std::vector<std::string> read_command(const entry& item);
std::string parse_probe_path(std::string_view text);
std::string parse_probe_body(std::string_view text);
std::uint32_t parse_slots(std::string_view text);
/// Without a slash at its end.
std::string parse_remote_url(std::string_view text);
std::string parse_key_variable(std::string_view text);
double parse_hang_timeout(std::string_view text);

} // namespace troupe::config
