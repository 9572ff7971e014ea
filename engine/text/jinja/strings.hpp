#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "engine/text/jinja/value.hpp"

/// What Python does with strings. All text is UTF-8.
namespace troupe::engine::jinja {

/// Python's white space, which is Unicode's and four control characters.
bool is_space(char32_t code);

std::int64_t count_characters(std::string_view text);

/// Like `text.find(part)`, but never quadratic, and it spends its steps.
std::size_t find_text(std::string_view text, std::string_view part);

enum class ends : std::uint8_t { start, end, both };

/// Absent `characters` mean white space.
std::string_view strip(std::string_view text, const value& characters, ends where);

/// An absent `separator` means runs of white space, and a negative `limit` none. `from` is the end
/// whose separators count toward the limit.
list split(std::string_view text, const value& separator, std::int64_t limit, ends from);
list split_lines(std::string_view text, bool keep_ends);
std::string join(const list& items, std::string_view separator);
std::string replace(std::string_view text, std::string_view part, std::string_view with,
                    std::int64_t limit);

std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
std::string capitalize(std::string_view text);
/// Capitalizes what follows the start and each character that `ends_word`.
std::string to_title(std::string_view text, bool (*ends_word)(char32_t));

bool is_letter(char32_t code);
bool is_digit(char32_t code);

} // namespace troupe::engine::jinja
