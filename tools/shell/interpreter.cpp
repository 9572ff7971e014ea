#include "tools/shell/interpreter.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "config/config_file.hpp"
#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/commands/help.hpp"
#include "tools/shell/json_values.hpp"
#include "tools/shell/syntax/completion.hpp"
#include "tools/shell/terminal/history_file.hpp"
#include "tools/shell/terminal/input.hpp"
#include "tools/shell/terminal/line_editor.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

/// A mistake anywhere in the text is found before any of it runs.
std::vector<arguments> parse_text(std::string_view text) {
  const split_text split = split_words(text);
  if (split.open_quote) {
    throw config::config_error(fmt::format("a quote ({}) is not closed", *split.open_quote));
  }
  std::vector<arguments> calls;
  for (const word_list& words : split.commands) {
    if (!words.empty()) {
      const arguments& call = calls.emplace_back(parse_command(all_commands(), words));
      if (!call.has("--help")) {
        call.check_complete();
      }
    }
  }
  return calls;
}

/// Returns whether the shell goes on.
bool run_calls(const session& shell, const std::vector<arguments>& calls) {
  for (const arguments& call : calls) {
    if (call.has("--help")) {
      print_help(call.chosen());
      continue;
    }
    session own = shell;
    own.wants_json = shell.wants_json || call.has("--json");
    own.assumes_yes = shell.assumes_yes || call.has("--yes");
    call.chosen().run(own, call);
    if (own.is_over) {
      return false;
    }
  }
  return true;
}

/// Returns the prompt. A cluster that is not there yet, or a token for `chat` alone, is no reason
/// to refuse a shell.
std::string greet(const session& shell) {
  try {
    const json cluster = shell.api.get("/cluster", std::chrono::seconds(10));
    remark(fmt::format("Node {} at {}, role {}.", text_at(cluster, "node"), shell.api.url(),
                       text_at(cluster, "role")));
    remark("Tab completes, and `help` lists the commands.");
    return text_at(cluster, "name") + "> ";
  } catch (const std::runtime_error& error) {
    report_failure(error, "error: ");
    return "troupe> ";
  }
}

} // namespace

int run_commands(const session& shell, const std::vector<std::string>& texts) {
  run_calls(shell, parse_text(fmt::to_string(fmt::join(texts, "\n"))));
  return 0;
}

int run_piped(const session& shell) {
  while (const std::optional<std::string> text = read_plain_line()) {
    if (!run_calls(shell, parse_text(*text))) {
      break;
    }
  }
  return 0;
}

int run_prompt(const session& shell) {
  const std::string prompt = greet(shell);
  line_editor editor([&](std::string_view text) { return complete(all_commands(), shell, text); });
  history_file history;
  for (const std::string& text : history.open()) {
    editor.remember(text);
  }
  while (const std::optional<std::string> text = editor.read(prompt)) {
    if (text->find_first_not_of(" \t") != std::string::npos) {
      editor.remember(*text);
    }
    try {
      const std::vector<arguments> calls = parse_text(*text);
      if (!run_calls(shell, calls)) {
        break;
      }
      // A line that has failed is not kept: it may be a secret, mistyped or pasted by accident.
      if (!calls.empty() && !text->starts_with(' ') &&
          std::ranges::none_of(calls, &arguments::has_secret)) {
        history.append(*text);
      }
    } catch (const std::exception& error) {
      report_failure(error, "error: ");
    }
  }
  return 0;
}

int report_failure(const std::exception& error, std::string_view prefix) {
  constexpr int failed = 1;
  constexpr int wrong_usage = 2;
  if (dynamic_cast<const interrupted*>(&error) != nullptr) {
    end_interrupted_line();
  }
  const auto* in_file = dynamic_cast<const config::file_errors*>(&error);
  for (const std::string& text : in_file != nullptr ? in_file->lines() : word_list{error.what()}) {
    print(line{{std::string(prefix), tone::bad}, {text}}, stream::err);
  }
  return dynamic_cast<const config::config_error*>(&error) != nullptr ? wrong_usage : failed;
}

} // namespace troupe::tools::shell
