#include "tools/shell/syntax/words.hpp"

#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include "config/suggestion.hpp"

namespace troupe::tools::shell {
namespace {

bool is_escapable(char letter, std::optional<char> open_quote) {
  return !open_quote || (*open_quote == '"' && (letter == '"' || letter == '\\'));
}

} // namespace

split_text split_words(std::string_view text) {
  split_text split{.commands = {word_list{}}};
  const auto word = [&]() -> std::string& {
    if (!split.ends_in_word) {
      split.commands.back().emplace_back();
      split.ends_in_word = true;
    }
    return split.commands.back().back();
  };
  const char* home = std::getenv("HOME");
  while (!text.empty()) {
    const char letter = text.front();
    text.remove_prefix(1);
    if (letter == '\\' && !text.empty() && is_escapable(text.front(), split.open_quote)) {
      word() += text.front();
      text.remove_prefix(1);
    } else if (letter == split.open_quote) {
      split.open_quote.reset();
    } else if (split.open_quote ||
               std::string_view("'\" \t\r\n;#~").find(letter) == std::string_view::npos ||
               (split.ends_in_word && (letter == '#' || letter == '~'))) {
      word() += letter;
    } else if (letter == '\'' || letter == '"') {
      word();
      split.open_quote = letter;
    } else if (letter == '~') {
      word() += text.starts_with('/') && home != nullptr ? home : "~";
    } else if (letter == '#') {
      text.remove_prefix(std::min(text.find('\n'), text.size()));
    } else {
      split.ends_in_word = false;
      if (letter == ';' || letter == '\n') {
        split.commands.emplace_back();
      }
    }
  }
  return split;
}

std::string escape_word(std::string_view text, std::optional<char> open_quote) {
  std::string typed;
  for (const char letter : text) {
    if (letter == '\'' && open_quote == '\'') {
      typed += R"('\')";
    } else if (std::string_view(" '\"\\;#").find(letter) != std::string_view::npos &&
               is_escapable(letter, open_quote)) {
      typed += '\\';
    }
    typed += letter;
  }
  return typed;
}

std::string suggest(std::string_view word, const word_list& known, std::string_view fallback) {
  const auto closest = config::nearest_word(word, {known.begin(), known.end()});
  return closest ? fmt::format("; did you mean '{}'?", *closest) : std::string(fallback);
}

} // namespace troupe::tools::shell
