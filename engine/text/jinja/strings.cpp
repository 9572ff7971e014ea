#include "engine/text/jinja/strings.hpp"

#include <algorithm>
#include <cstring>

#include <utf8proc.h>

#include "engine/text/jinja/printing.hpp"
#include "engine/text/unicode.hpp"

namespace troupe::engine::jinja {
namespace {

/// Work that decodes each character is slower than a copy.
void spend_on_characters(std::size_t bytes) {
  spend_on_text(4 * bytes);
}

void append_in_case(std::string& out, char32_t code, bool upper) {
  const auto point = static_cast<utf8proc_int32_t>(code);
  if (upper && code == U'ß') {
    out += "SS";
  } else {
    unicode::append(out, upper ? utf8proc_toupper(point) : utf8proc_tolower(point));
  }
}

/// `is_upper` takes the character before, which is absent for the first.
std::string change_case(std::string_view text, auto is_upper) {
  spend_on_characters(text.size());
  std::string out;
  std::optional<char32_t> previous;
  while (!text.empty()) {
    const unicode::character next = unicode::first_character(text);
    append_in_case(out, next.code, is_upper(previous));
    previous = next.code;
    text.remove_prefix(next.size);
  }
  return out;
}

std::string reversed(std::string_view text) {
  spend_on_characters(text.size());
  std::string out;
  while (!text.empty()) {
    const std::size_t size = unicode::last_character(text).size;
    out += text.substr(text.size() - size);
    text.remove_suffix(size);
  }
  return out;
}

list split_at_spaces(std::string_view text, std::int64_t limit) {
  spend_on_characters(text.size());
  list words;
  for (text = unicode::trim_start(text, is_space); !text.empty();) {
    const std::string_view rest =
        std::ssize(words) == limit
            ? std::string_view()
            : unicode::trim_start(text, [](char32_t code) { return !is_space(code); });
    words.emplace_back(text.substr(0, text.size() - rest.size()));
    text = unicode::trim_start(rest, is_space);
  }
  return words;
}

list split_at(std::string_view text, std::string_view separator, std::int64_t limit) {
  if (separator.empty()) {
    throw error("cannot split at an empty separator");
  }
  list parts;
  while (std::ssize(parts) != limit) {
    const std::size_t found = find_text(text, separator);
    if (found == std::string_view::npos) {
      break;
    }
    parts.emplace_back(text.substr(0, found));
    text.remove_prefix(found + separator.size());
  }
  parts.emplace_back(text);
  return parts;
}

bool ends_line(char32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 ||
         code == 0x2028 || code == 0x2029;
}

} // namespace

bool is_space(char32_t code) {
  return (code >= 0x1C && code <= 0x1F) || unicode::is_white_space(code);
}

std::int64_t count_characters(std::string_view text) {
  spend_on_characters(text.size());
  return static_cast<std::int64_t>(unicode::count_characters(text));
}

std::size_t find_text(std::string_view text, std::string_view part) {
  if (part.empty() || part.size() > text.size()) {
    return part.empty() ? 0 : std::string_view::npos;
  }
  const auto* found =
      static_cast<const char*>(memmem(text.data(), text.size(), part.data(), part.size()));
  const std::size_t offset = found == nullptr ? std::string_view::npos : found - text.data();
  spend_on_text(std::min(offset, text.size()) + part.size());
  return offset;
}

std::string_view strip(std::string_view text, const value& characters, ends where) {
  const auto is_unwanted = [&](std::string_view character) {
    spend(1);
    return characters.is_absent()
               ? is_space(unicode::first_character(character).code)
               : find_text(characters.text(), character) != std::string_view::npos;
  };
  while (where != ends::end && !text.empty()) {
    const std::size_t size = unicode::first_character(text).size;
    if (!is_unwanted(text.substr(0, size))) {
      break;
    }
    text.remove_prefix(size);
  }
  while (where != ends::start && !text.empty()) {
    const std::size_t size = unicode::last_character(text).size;
    if (!is_unwanted(text.substr(text.size() - size))) {
      break;
    }
    text.remove_suffix(size);
  }
  return text;
}

list split(std::string_view text, const value& separator, std::int64_t limit, ends from) {
  if (from != ends::end) {
    return separator.is_absent() ? split_at_spaces(text, limit)
                                 : split_at(text, separator.text(), limit);
  }
  const value mirrored = separator.is_absent() ? separator : reversed(separator.text());
  list parts = split(reversed(text), mirrored, limit, ends::start);
  std::ranges::reverse(parts);
  for (value& part : parts) {
    part = reversed(part.text());
  }
  return parts;
}

list split_lines(std::string_view text, bool keep_ends) {
  spend_on_characters(text.size());
  list lines;
  while (!text.empty()) {
    const std::string_view rest =
        unicode::trim_start(text, [](char32_t code) { return !ends_line(code); });
    const std::size_t size = text.size() - rest.size();
    std::size_t end_size = rest.empty() ? 0 : unicode::first_character(rest).size;
    end_size += rest.starts_with("\r\n") ? 1 : 0;
    lines.emplace_back(text.substr(0, size + (keep_ends ? end_size : 0)));
    text.remove_prefix(size + end_size);
  }
  return lines;
}

std::string join(const list& items, std::string_view separator) {
  std::string out;
  for (const value& item : items) {
    append(out, &item == items.data() ? "" : separator);
    append(out, to_text(item));
  }
  return out;
}

std::string replace(std::string_view text, std::string_view part, std::string_view with,
                    std::int64_t limit) {
  std::string out;
  for (std::int64_t count = 0; count != limit; ++count) {
    std::size_t found = find_text(text, part);
    if (part.empty() && count > 0) {
      found = text.empty() ? std::string_view::npos : unicode::first_character(text).size;
    }
    if (found == std::string_view::npos) {
      break;
    }
    append(out, text.substr(0, found));
    append(out, with);
    text.remove_prefix(found + part.size());
  }
  append(out, text);
  return out;
}

std::string to_lower(std::string_view text) {
  return change_case(text, [](std::optional<char32_t>) { return false; });
}

std::string to_upper(std::string_view text) {
  return change_case(text, [](std::optional<char32_t>) { return true; });
}

std::string capitalize(std::string_view text) {
  return change_case(text, [](std::optional<char32_t> previous) { return !previous; });
}

std::string to_title(std::string_view text, bool (*ends_word)(char32_t)) {
  return change_case(
      text, [&](std::optional<char32_t> previous) { return !previous || ends_word(*previous); });
}

bool is_letter(char32_t code) {
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO;
}

bool is_digit(char32_t code) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(code)) == UTF8PROC_CATEGORY_ND;
}

} // namespace troupe::engine::jinja
