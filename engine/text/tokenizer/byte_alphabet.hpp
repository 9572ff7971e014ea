#pragma once

#include <optional>
#include <string>
#include <string_view>

/// Byte-level vocabularies write each byte as one visible character: itself where Latin-1 shows
/// it, and otherwise the next free one from U+0100 on.
namespace troupe::engine::byte_alphabet {

void append_spelling(std::string& spelling, std::string_view bytes);

/// Absent if `spelling` has a character from outside the alphabet.
std::optional<std::string> bytes_of(std::string_view spelling);

} // namespace troupe::engine::byte_alphabet
