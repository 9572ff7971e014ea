#include "config/runtime_keys.hpp"

#include <algorithm>
#include <optional>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "config/config_error.hpp"
#include "config/serve_settings.hpp"
#include "config/suggestion.hpp"
#include "config/values.hpp"

namespace troupe::config {
namespace {

value absent_value() {
  return {.type = value::kind::null};
}

value text_if_any(std::string_view text) {
  return text.empty() ? absent_value()
                      : value{.type = value::kind::string, .text = std::string(text)};
}

bool is_printable_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter > ' ' && letter <= '~'; });
}

/// Takes a word off the front of `rest`, which starts with one.
std::string take_word(std::string_view& rest) {
  const auto take = [&rest] {
    const char letter = rest.front();
    rest.remove_prefix(1);
    return letter;
  };
  std::string word;
  char open_quote = 0;
  while (!rest.empty() && (open_quote != 0 || rest.find_first_of(" \t\r\n") != 0)) {
    const char letter = take();
    const bool escapes =
        letter == '\\' && !rest.empty() &&
        (open_quote == 0 || (open_quote == '"' && rest.find_first_of("\\\"") == 0));
    if (escapes) {
      word += take();
    } else if (open_quote != 0 && letter == open_quote) {
      open_quote = 0;
    } else if (open_quote == 0 && (letter == '"' || letter == '\'')) {
      open_quote = letter;
    } else if (open_quote == 0 && std::string_view("|&;<>$`").find(letter) != std::string::npos) {
      throw config_error(
          fmt::format("no shell runs it, so '{}' would be passed on as it is; put it in quotes, "
                      "or write sh -c '...'",
                      letter));
    } else {
      word += letter;
    }
  }
  if (open_quote != 0) {
    throw config_error(fmt::format("a {} is opened and not closed; close it", open_quote));
  }
  return word;
}

void check_words(const std::vector<std::string>& words) {
  if (words.empty() || words.front().empty()) {
    throw config_error("it is empty; give a program and its arguments, or leave it out");
  }
  for (const std::string& word : words) {
    if (word.find('\0') != std::string::npos) {
      throw config_error("it holds a zero byte, which no argument can; remove it");
    }
  }
}

key_rule command_key(std::vector<std::string>& command) {
  value written{.type = command.empty() ? value::kind::null : value::kind::list};
  for (const std::string& word : command) {
    written.items.push_back({.type = value::kind::string, .text = word});
  }
  return {"command", [&command](const entry& item) { command = read_command(item); },
          std::move(written)};
}

key_rules probe_keys(probe_settings& probe) {
  return {{"path", [&probe](const entry& item) { probe.path = parse_probe_path(item.string()); },
           text_if_any(probe.path), "\"/v1/completions\""},
          {"body", [&probe](const entry& item) { probe.body = parse_probe_body(item.scalar()); },
           text_if_any(probe.body)}};
}

key_rule probe_key(std::optional<probe_settings>& probe) {
  return {"probe", [&probe](const entry& table) { table.read_keys(probe_keys(probe.emplace())); },
          probe ? written_table(probe_keys(*probe)) : absent_value()};
}

key_rule independent_rows_key(std::optional<bool>& target) {
  return {"independent_rows", [&target](const entry& item) { target = item.boolean(); },
          target ? value{.type = value::kind::boolean, .text = *target ? "true" : "false"}
                 : absent_value()};
}

key_rule hang_timeout_key(std::optional<double>& seconds) {
  const auto read = [&seconds](const entry& item) {
    const bool is_number = item.type() == value::kind::integer || item.type() == value::kind::real;
    seconds = parse_hang_timeout(is_number ? item.number() : item.string());
  };
  return {"hang_timeout", read, text_if_any(seconds ? format_seconds(*seconds) : "")};
}

key_rule slots_key(std::optional<std::uint32_t>& slots) {
  return {
      "slots", [&slots](const entry& item) { slots = parse_slots(item.digits()); },
      slots ? value{.type = value::kind::integer, .text = std::to_string(*slots)} : absent_value()};
}

template <class Target, class Parser>
key_rule word_key(std::string_view name, Target& target, Parser parse, std::string_view written) {
  return {name, [&target, parse](const entry& item) { target = parse(item.string()); },
          text_if_any(written)};
}

} // namespace

std::vector<std::string> read_command(const entry& item) {
  if (item.type() == value::kind::string) {
    return parse_command(item.scalar());
  }
  std::vector<std::string> words;
  item.for_each(value::kind::list, [&words](const entry& word) { words.push_back(word.scalar()); });
  if (!item.is_doubtful()) {
    check_words(words);
  }
  return words;
}

key_rules runtime_keys(runtime_settings& runtime) {
  const bool is_openai = runtime.protocol == outside_protocol::openai;
  return {
      word_key("runtime", runtime.kind, parse_runtime,
               runtime.kind ? to_string(*runtime.kind) : ""),
      independent_rows_key(runtime.independent_rows),
      hang_timeout_key(runtime.hang_timeout_seconds),
      command_key(runtime.command),
      word_key("protocol", runtime.protocol, parse_protocol, is_openai ? "" : "open_inference"),
      probe_key(runtime.probe),
      slots_key(runtime.slots),
      word_key("url", runtime.url, parse_remote_url, runtime.url),
      word_key("key_env", runtime.key_env, parse_key_variable, runtime.key_env),
  };
}

runtime_kind parse_runtime(std::string_view text) {
  if (std::ranges::count(runtime_names, text) > 0) {
    return static_cast<runtime_kind>(std::ranges::find(all_runtime_names, text) -
                                     all_runtime_names.begin());
  }
  if (const auto meant = nearest_word(text, {runtime_names.begin(), runtime_names.end()})) {
    throw config_error(fmt::format("'{}' is not a runtime; did you mean '{}'?", text, *meant));
  }
  throw config_error(fmt::format(
      "'{}' is not a runtime; use one of {}, or leave it out to go by the model's files", text,
      fmt::join(runtime_names, ", ")));
}

outside_protocol parse_protocol(std::string_view text) {
  if (text == "openai") {
    return outside_protocol::openai;
  }
  if (text == "open_inference") {
    return outside_protocol::open_inference;
  }
  throw config_error(fmt::format("'{}' is not a protocol; use openai or open_inference", text));
}

std::vector<std::string> parse_command(std::string_view line) {
  std::vector<std::string> words;
  for (std::size_t start = 0; (start = line.find_first_not_of(" \t\r\n")) != std::string::npos;) {
    line.remove_prefix(start);
    words.push_back(take_word(line));
  }
  check_words(words);
  return words;
}

std::string parse_probe_path(std::string_view text) {
  if (!text.starts_with('/') || !is_printable_ascii(text)) {
    throw config_error(fmt::format(
        "'{}' is not the path of a URL; start it with /, and write a space as %20", text));
  }
  return std::string(text);
}

std::string parse_probe_body(std::string_view text) {
  if (!nlohmann::json::accept(text)) {
    throw config_error(R"(it is not JSON; write it as '{"prompt": "a", "max_tokens": 1}')");
  }
  return std::string(text);
}

std::uint32_t parse_slots(std::string_view text) {
  return parse_whole_number(text, 1, 4096);
}

std::string parse_remote_url(std::string_view text) {
  const bool has_scheme = text.starts_with("http://") || text.starts_with("https://");
  const std::string_view rest = has_scheme ? text.substr(text.find("//") + 2) : text;
  const std::string_view host = rest.substr(0, rest.find('/'));
  // These errors do not quote it, since it may hold a secret.
  if (host.find('@') != std::string_view::npos || rest.find_first_of("?#") != std::string::npos) {
    throw config_error(
        "it has a user, a query or a fragment; give only the base of the API, and put the key in "
        "the variable that key_env names");
  }
  if (!has_scheme || host.empty() || !is_printable_ascii(text)) {
    throw config_error("it is not a URL of HTTP; write it as https://api.example.com/v1");
  }
  return std::string(text.substr(0, text.find_last_not_of('/') + 1));
}

std::string parse_key_variable(std::string_view text) {
  if (text == admin_token_variable || text == api_key_variable) {
    throw config_error(
        fmt::format("{} is this cluster's own secret, and would be sent to the host; name the "
                    "variable that holds the host's key",
                    text));
  }
  return parse_variable_name(text);
}

double parse_hang_timeout(std::string_view text) {
  // The health watcher has no shorter deadline.
  constexpr double least = 4;
  constexpr double one_day = 86'400;
  return parse_seconds(text, least, one_day);
}

} // namespace troupe::config
