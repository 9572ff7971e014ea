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

std::string_view trim_start(std::string_view text, character_class unwanted);
std::string_view trim_end(std::string_view text, character_class unwanted);

/// `part` must not be empty.
std::string replace_all(std::string_view text, std::string_view part, std::string_view with);

enum class normal_form : std::uint8_t { nfc, nfd, nfkc, nfkd };

/// `text` must be UTF-8.
std::string normalize(std::string_view text, normal_form form);

} // namespace troupe::engine::unicode
