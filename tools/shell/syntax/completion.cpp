#include "tools/shell/syntax/completion.hpp"

#include <algorithm>
#include <filesystem>

#include "tools/shell/terminal/text.hpp"

namespace troupe::tools::shell {
namespace {

word_list candidates(std::span<const command> commands, const session& shell,
                     const word_list& before, std::string_view typed) {
  if (before.size() <= 1) {
    word_list words = next_in_names(commands, before.empty() ? "" : before.front() + ' ');
    if (!words.empty()) {
      return words;
    }
  }
  const arguments given = parse_command(commands, before);
  const parameter* next = given.next_parameter();
  if (next != nullptr && (next->is_flag() || !typed.starts_with('-'))) {
    return next->names == nullptr ? word_list{} : next->names({shell, given, typed});
  }
  word_list flags;
  for (const parameter* flag : flags_of(given.chosen())) {
    flags.emplace_back(flag->name());
  }
  return flags;
}

/// Of sorted words, in whole characters.
std::string_view common_start(const word_list& words) {
  const std::string_view first = words.front();
  auto end = std::ranges::mismatch(first, words.back()).in1;
  while (end != first.end() && (static_cast<unsigned char>(*end) & 0xC0U) == 0x80U) {
    --end;
  }
  return {first.begin(), end};
}

} // namespace

word_list next_in_names(std::span<const command> commands, std::string_view start) {
  word_list words;
  for (const command& each : commands) {
    if (each.name.starts_with(start)) {
      const std::string_view rest = each.name.substr(start.size());
      words.emplace_back(rest.substr(0, rest.find(' ')));
    }
  }
  return words;
}

completion complete(std::span<const command> commands, const session& shell,
                    std::string_view text) {
  split_text split = split_words(text);
  word_list& before = split.commands.back();
  std::string typed;
  if (split.ends_in_word) {
    typed = before.back();
    before.pop_back();
  }
  word_list words;
  try {
    words = candidates(commands, shell, before, typed);
  } catch (const std::exception&) {
    return {};
  }
  // The editor echoes what is inserted, so a name that is not safe to show is not offered.
  std::erase_if(words, [&](const std::string& word) {
    return word.empty() || !word.starts_with(typed) || visible(word) != word;
  });
  std::ranges::sort(words);
  words.erase(std::ranges::unique(words).begin(), words.end());
  if (words.empty()) {
    return {};
  }
  std::string insertion = escape_word(common_start(words).substr(typed.size()), split.open_quote);
  if (words.size() == 1 && !words.front().ends_with('/')) {
    insertion += split.open_quote ? std::string{*split.open_quote, ' '} : " ";
  }
  return {insertion, words};
}

word_list file_names(const name_query& query) {
  const std::string folder(query.typed.substr(0, query.typed.rfind('/') + 1));
  const bool wants_hidden = query.typed.substr(folder.size()).starts_with('.');
  word_list names;
  for (const auto& entry : std::filesystem::directory_iterator(folder.empty() ? "." : folder)) {
    const std::string name = entry.path().filename();
    std::error_code ignored;
    if (wants_hidden || !name.starts_with('.')) {
      names.push_back(folder + name + (entry.is_directory(ignored) ? "/" : ""));
    }
  }
  return names;
}

} // namespace troupe::tools::shell
