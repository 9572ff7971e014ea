#include "engine/text/unicode.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include <utf8proc.h>

namespace troupe::engine::unicode {
namespace {

using code_points = std::vector<utf8proc_int32_t>;

int combining_class(utf8proc_int32_t code) {
  return utf8proc_get_property(code)->combining_class;
}

/// utf8proc's own reordering is quadratic in the length of a run of marks.
void order_marks(code_points& codes) {
  const auto combines = [](utf8proc_int32_t code) { return combining_class(code) != 0; };
  auto run = std::ranges::find_if(codes, combines);
  while (run != codes.end()) {
    const auto run_end = std::find_if_not(run, codes.end(), combines);
    if (!std::ranges::is_sorted(run, run_end, {}, combining_class)) {
      std::ranges::stable_sort(run, run_end, {}, combining_class);
    }
    run = std::find_if(run_end, codes.end(), combines);
  }
}

code_points decompose(std::string_view text, utf8proc_option_t options) {
  code_points codes;
  codes.reserve(text.size());
  // The longest decomposition, that of U+FDFA, has 18 parts.
  std::array<utf8proc_int32_t, 32> parts{};
  while (!text.empty()) {
    const character next = first_character(text);
    text.remove_prefix(next.size);
    const auto count = utf8proc_decompose_char(static_cast<utf8proc_int32_t>(next.code),
                                               parts.data(), parts.size(), options, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
  }
  order_marks(codes);
  return codes;
}

} // namespace

std::size_t count_characters(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, starts_character));
}

character first_character(std::string_view text) {
  const auto lead = static_cast<std::uint8_t>(text.front());
  if (lead < 0x80) {
    return {.code = lead};
  }
  if (lead < 0xC2 || lead > 0xF4) {
    return {.state = reading::invalid};
  }
  const auto size = static_cast<std::uint8_t>(2 + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0));
  // Four leads narrow the second byte, which rules out overlong forms, surrogates and values past
  // U+10FFFF.
  std::uint8_t lowest = 0x80;
  std::uint8_t highest = 0xBF;
  if (lead == 0xE0) {
    lowest = 0xA0;
  } else if (lead == 0xED) {
    highest = 0x9F;
  } else if (lead == 0xF0) {
    lowest = 0x90;
  } else if (lead == 0xF4) {
    highest = 0x8F;
  }
  char32_t code = lead & (0x7FU >> size);
  for (std::uint8_t index = 1; index < size; ++index) {
    if (index == text.size()) {
      return {.size = index, .state = reading::cut_short};
    }
    const auto byte = static_cast<std::uint8_t>(text[index]);
    if (byte < lowest || byte > highest) {
      return {.size = index, .state = reading::invalid};
    }
    code = (code << 6U) | (byte & 0x3FU);
    lowest = 0x80;
    highest = 0xBF;
  }
  return {.code = code, .size = size};
}

character last_character(std::string_view text) {
  std::size_t start = text.size() - 1;
  while (start > 0 && !starts_character(text[start])) {
    --start;
  }
  return first_character(text.substr(start));
}

std::optional<std::size_t> find_invalid(std::string_view text) {
  for (std::size_t offset = 0; offset < text.size();) {
    const character next = first_character(text.substr(offset));
    if (next.state != reading::whole) {
      return offset;
    }
    offset += next.size;
  }
  return std::nullopt;
}

void append(std::string& text, char32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data());
  for (utf8proc_ssize_t index = 0; index < size; ++index) {
    text += static_cast<char>(bytes[index]);
  }
}

bool is_white_space(char32_t code) {
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return (code >= '\t' && code <= '\r') || code == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool is_word(char32_t code) {
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  const bool is_joiner = code == 0x200C || code == 0x200D;
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
         category == UTF8PROC_CATEGORY_PC || is_joiner;
}

bool is_unprintable(char32_t code) {
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
         category == UTF8PROC_CATEGORY_CO;
}

bool is_punctuation(char32_t code) {
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  const auto last = code < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO;
  return category >= UTF8PROC_CATEGORY_PC && category <= last;
}

bool is_mark(char32_t code) {
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME;
}

bool is_nonspacing_mark(char32_t code) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(code)) == UTF8PROC_CATEGORY_MN;
}

std::string_view trim_start(std::string_view text, character_class unwanted) {
  while (!text.empty() && unwanted(first_character(text).code)) {
    text.remove_prefix(first_character(text).size);
  }
  return text;
}

std::string_view trim_end(std::string_view text, character_class unwanted) {
  while (!text.empty() && unwanted(last_character(text).code)) {
    text.remove_suffix(last_character(text).size);
  }
  return text;
}

std::string replace_all(std::string_view text, std::string_view part, std::string_view with) {
  std::string result;
  for (auto found = text.find(part); found != std::string_view::npos; found = text.find(part)) {
    result.append(text.substr(0, found)).append(with);
    text.remove_prefix(found + part.size());
  }
  result.append(text);
  return result;
}

std::string remove_all(std::string_view text, character_class unwanted) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const character next = first_character(text);
    if (!unwanted(next.code)) {
      result += text.substr(0, next.size);
    }
    text.remove_prefix(next.size);
  }
  return result;
}

std::string lower_case(std::string_view text) {
  // The one character whose lower case is two, which utf8proc's table cannot hold.
  constexpr char32_t capital_i_with_dot = 0x130;
  constexpr char32_t dot_above = 0x307;
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const character next = first_character(text);
    text.remove_prefix(next.size);
    append(result,
           static_cast<char32_t>(utf8proc_tolower(static_cast<utf8proc_int32_t>(next.code))));
    if (next.code == capital_i_with_dot) {
      append(result, dot_above);
    }
  }
  return result;
}

std::size_t first_grapheme_size(std::string_view text) {
  character last = first_character(text);
  std::size_t size = last.size;
  utf8proc_int32_t state = 0;
  while (size < text.size()) {
    const character next = first_character(text.substr(size));
    if (utf8proc_grapheme_break_stateful(static_cast<utf8proc_int32_t>(last.code),
                                         static_cast<utf8proc_int32_t>(next.code), &state)) {
      break;
    }
    size += next.size;
    last = next;
  }
  return size;
}

std::string normalize(std::string_view text, normal_form form) {
  if (std::ranges::all_of(text, [](char byte) { return static_cast<std::uint8_t>(byte) < 0x80; })) {
    return std::string(text);
  }
  const bool compose = form == normal_form::nfc || form == normal_form::nfkc;
  const bool compatibility = form == normal_form::nfkc || form == normal_form::nfkd;
  const auto options = static_cast<utf8proc_option_t>(
      UTF8PROC_STABLE | (compose ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
      (compatibility ? UTF8PROC_COMPAT : 0));
  code_points codes = decompose(text, options);
  std::string result;
  result.reserve(text.size());
  // utf8proc 2.8 swallows this vowel after a Hangul syllable, so each one starts a run of its own.
  constexpr utf8proc_int32_t swallowed_vowel = 0x11A7;
  for (auto run = codes.begin(); run != codes.end();) {
    const auto run_end = std::find(run + 1, codes.end(), swallowed_vowel);
    const auto count = utf8proc_normalize_utf32(&*run, run_end - run, options);
    for (auto code = run; code != run + count; ++code) {
      append(result, static_cast<char32_t>(*code));
    }
    run = run_end;
  }
  return result;
}

} // namespace troupe::engine::unicode
