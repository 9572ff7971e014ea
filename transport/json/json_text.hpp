#pragma once

#include <string>
#include <string_view>

namespace troupe::transport::json {

/// Appends `text` as a JSON string. Bytes that are not UTF-8 become U+FFFD.
void append_quoted(std::string& out, std::string_view text);

std::string quote(std::string_view text);

bool is_utf8(std::string_view text);

/// Appends the comma that an array or object needs before its next item, if it needs one. `out`
/// holds its items so far, with or without the opening bracket.
void append_separator(std::string& out);

/// The start of a user's text, short enough for an error message.
std::string excerpt(std::string_view text);

} // namespace troupe::transport::json
