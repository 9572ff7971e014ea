#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::tools::shell {

using word_list = std::vector<std::string>;

struct split_text {
  /// The words of each command. Never empty, though a command may be.
  std::vector<word_list> commands;
  /// The text ends within the last word.
  bool ends_in_word = false;
  std::optional<char> open_quote;
};

/// Splits as `sh` does: quotes, backslashes, `~/`, comments after `#`, and `;` or a line end
/// between commands. Nothing else is expanded.
split_text split_words(std::string_view text);

/// What to type, within `open_quote` if any, so that a word goes on with `text`.
std::string escape_word(std::string_view text, std::optional<char> open_quote);

/// `; did you mean 'x'?` if one of `known` is close to `word`, and otherwise `fallback`.
std::string suggest(std::string_view word, const word_list& known, std::string_view fallback);

} // namespace troupe::tools::shell
