#include "tools/shell/syntax/command.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "config/config_error.hpp"
#include "config/values.hpp"

namespace troupe::tools::shell {

using config::config_error;

std::string_view parameter::name() const {
  const std::string_view start =
      spelling.substr(is_flag() ? spelling.find("--") : spelling.find_first_not_of('['));
  return start.substr(0, start.find_first_of(" .]"));
}

std::string command::usage() const {
  std::string text(name);
  for (const parameter& each : parameters) {
    if (!each.is_flag()) {
      text += fmt::format(" {}", each.spelling);
    }
  }
  return text;
}

std::span<const parameter> shared_flags() {
  static constexpr std::array flags{
      parameter{"--json", "Print JSON"},
      parameter{"-y, --yes", "Do not ask before a destructive change"},
      parameter{"-h, --help", "Show this help"},
  };
  return flags;
}

std::vector<const parameter*> flags_of(const command& chosen) {
  std::vector<const parameter*> flags;
  for (const auto list : {std::span(chosen.parameters), shared_flags()}) {
    for (const parameter& each : list) {
      if (each.is_flag()) {
        flags.push_back(&each);
      }
    }
  }
  return flags;
}

arguments::arguments(const command& chosen, std::span<const std::string> words) : chosen_(&chosen) {
  bool reads_flags = true;
  for (const std::string& word : words) {
    const bool is_flag = reads_flags && open_flag_ == nullptr && word.size() > 1 &&
                         word[0] == '-' && (word[1] < '0' || word[1] > '9');
    if (is_flag && word == "--") {
      reads_flags = false;
    } else if (is_flag) {
      take_flag(word);
    } else if (const parameter* next = next_parameter()) {
      values_.push_back({next, word});
      open_flag_ = nullptr;
    } else {
      refuse(fmt::format("'{}' is one word too many", word));
    }
  }
}

void arguments::take_flag(std::string_view word) {
  const std::string_view name = word.substr(0, word.find('='));
  word_list known;
  for (const parameter* flag : flags_of(*chosen_)) {
    known.emplace_back(flag->name());
    if (name != flag->name() && !flag->spelling.starts_with(fmt::format("{},", name))) {
      continue;
    }
    if (name != word && !flag->takes_value()) {
      refuse(fmt::format("{} takes no value", name));
    }
    if (name == word && flag->takes_value()) {
      open_flag_ = flag;
    } else {
      values_.push_back({flag, std::string(word.substr(std::min(name.size() + 1, word.size())))});
    }
    return;
  }
  throw config_error(
      fmt::format("{} has no flag {}{}", chosen_->name, name,
                  suggest(name, known, fmt::format("; see `{} --help`", chosen_->name))));
}

void arguments::refuse(std::string_view problem) const {
  throw config_error(fmt::format("{}; usage: {}", problem, chosen_->usage()));
}

void arguments::check_complete() const {
  if (open_flag_ != nullptr) {
    throw config_error(
        fmt::format("{} needs a value, as in {}", open_flag_->name(), open_flag_->spelling));
  }
  if (const parameter* next = next_parameter(); next != nullptr && !next->is_optional()) {
    refuse(fmt::format("{} is missing", next->name()));
  }
  for (const value& given : values_) {
    if (given.text.empty() && !given.of->is_optional()) {
      refuse(fmt::format("{} is empty", given.of->name()));
    }
  }
}

const parameter* arguments::next_parameter() const {
  if (open_flag_ != nullptr) {
    return open_flag_;
  }
  const auto next = std::ranges::find_if(chosen_->parameters, [&](const parameter& each) {
    return !each.is_flag() && (each.takes_rest() || !has(each.name()));
  });
  return next == chosen_->parameters.end() ? nullptr : &*next;
}

bool arguments::has_secret() const {
  return std::ranges::any_of(values_,
                             [](const value& given) { return given.of->kind == privacy::secret; });
}

word_list arguments::all(std::string_view name) const {
  word_list texts;
  for (const value& given : values_) {
    if (given.of->name() == name) {
      texts.push_back(given.text);
    }
  }
  return texts;
}

std::optional<std::string> arguments::find(std::string_view name) const {
  word_list texts = all(name);
  if (texts.empty()) {
    return std::nullopt;
  }
  return std::move(texts.back());
}

std::optional<std::uint32_t> arguments::number(std::string_view name, std::uint32_t least,
                                               std::uint32_t most) const {
  const std::optional<std::string> text = find(name);
  if (!text) {
    return std::nullopt;
  }
  try {
    return config::parse_whole_number(*text, least, most);
  } catch (const config_error& error) {
    throw config_error(fmt::format("{}: {}", name, error.what()));
  }
}

arguments parse_command(std::span<const command> commands, std::span<const std::string> words) {
  const std::string& first = words.front();
  const std::string pair = words.size() > 1 ? fmt::format("{} {}", first, words[1]) : first;
  word_list first_words;
  word_list family;
  for (const command& each : commands) {
    if (each.name == first || each.name == pair) {
      return {each, words.subspan(each.name == first ? 1 : 2)};
    }
    first_words.emplace_back(each.name.substr(0, each.name.find(' ')));
    if (first_words.back() == first) {
      family.emplace_back(each.name);
    }
  }
  if (!family.empty()) {
    throw config_error(
        fmt::format("'{}' is not a command; there are {}", pair, fmt::join(family, ", ")));
  }
  throw config_error(fmt::format("'{}' is not a command{}", first,
                                 suggest(first, first_words, "; `help` lists them")));
}

} // namespace troupe::tools::shell
