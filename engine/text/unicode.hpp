#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace troupe::engine::unicode {

inline constexpr std::string_view replacement = "\xEF\xBF\xBD";

enum class reading : std::uint8_t { whole, cut_short, invalid };

struct character {
  char32_t code = 0;
  /// In bytes, and never 0. Unless whole: the longest run that could start a character.
  std::uint8_t size = 1;
  reading state = reading::whole;
};

inline bool starts_character(char byte) {
  return (static_cast<std::uint8_t>(byte) & 0xC0U) != 0x80;
}

/// `text` must be UTF-8.
std::size_t count_characters(std::string_view text);

/// `text` must not be empty.
character first_character(std::string_view text);
/// `text` must be UTF-8, and not empty.
character last_character(std::string_view text);

/// The offset of the first byte that keeps `text` from being UTF-8.
std::optional<std::size_t> find_invalid(std::string_view text);

void append(std::string& text, char32_t code);

using character_class = bool (*)(char32_t);

/// The White_Space property.
bool is_white_space(char32_t code);
/// Letters, marks, digits and connectors.
bool is_word(char32_t code);
/// Controls, format characters and those for private use.
bool is_unprintable(char32_t code);
/// The categories P, and every visible ASCII character but letters and digits.
bool is_punctuation(char32_t code);
bool is_mark(char32_t code);
bool is_nonspacing_mark(char32_t code);

std::string_view trim_start(std::string_view text, character_class unwanted);
std::string_view trim_end(std::string_view text, character_class unwanted);

/// `part` must not be empty.
std::string replace_all(std::string_view text, std::string_view part, std::string_view with);

/// `text` must be UTF-8, here and below.
std::string remove_all(std::string_view text, character_class unwanted);

/// Of each character by itself, so a final sigma is like any other.
std::string lower_case(std::string_view text);

/// The bytes of the first extended grapheme cluster. `text` must not be empty.
std::size_t first_grapheme_size(std::string_view text);

enum class normal_form : std::uint8_t { nfc, nfd, nfkc, nfkd };

std::string normalize(std::string_view text, normal_form form);

} // namespace troupe::engine::unicode
