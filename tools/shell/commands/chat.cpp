#include <fmt/format.h>

#include "config/config_error.hpp"
#include "config/serve_settings.hpp"
#include "config/values.hpp"
#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/commands/conversation.hpp"
#include "tools/shell/interpreter.hpp"
#include "tools/shell/names.hpp"
#include "tools/shell/terminal/input.hpp"
#include "tools/shell/terminal/line_editor.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

json chat_request(const arguments& given) {
  json request{{"model", given["ENDPOINT"]}, {"messages", json::array()}};
  if (const auto instructions = given.find("--system")) {
    request["messages"].push_back({{"role", "system"}, {"content", *instructions}});
  }
  for (const auto& [flag, field] : {std::pair{"--max-tokens", "max_tokens"},
                                    {"--temperature", "temperature"},
                                    {"--seed", "seed"}}) {
    if (const auto text = given.find(flag)) {
      request[field] = json::parse(*text, nullptr, false);
      if (!request[field].is_number()) {
        throw config::config_error(fmt::format("{}: '{}' is not a number", flag, *text));
      }
    }
  }
  return request;
}

std::optional<std::string> api_key_of(const arguments& given) {
  if (const auto key = given.find("--api-key")) {
    try {
      return config::parse_secret(*key);
    } catch (const config::config_error& error) {
      throw config::config_error(fmt::format("--api-key: {}", error.what()));
    }
  }
  return config::secret_from_environment(config::api_key_variable);
}

/// Returns whether the chat goes on.
bool take_turn(conversation& talk, const std::string& text) {
  if (text == "/exit" || text == "/quit") {
    return false;
  }
  if (text == "/clear") {
    talk.clear();
  } else if (!text.empty()) {
    talk.say(text);
  }
  return true;
}

void chat_at_prompt(conversation& talk) {
  remark("Ctrl-C stops an answer, /clear forgets the turns so far, and Ctrl-D leaves.");
  line_editor editor([](std::string_view /*text*/) { return completion{}; });
  while (const std::optional<std::string> text = editor.read("you> ")) {
    if (!text->empty()) {
      editor.remember(*text);
    }
    try {
      if (!take_turn(talk, *text)) {
        return;
      }
    } catch (const interrupted&) {
      end_interrupted_line();
      remark("[stopped]");
    } catch (const std::exception& error) {
      report_failure(error, "error: ");
    }
  }
}

void chat(session& shell, const arguments& given) {
  conversation talk(shell, chat_request(given), api_key_of(given));
  if (given.has("MESSAGE")) {
    talk.say(fmt::to_string(fmt::join(given.all("MESSAGE"), " ")));
  } else if (is_terminal(stream::in)) {
    chat_at_prompt(talk);
  } else {
    while (const std::optional<std::string> text = read_plain_line()) {
      if (!take_turn(talk, *text)) {
        return;
      }
    }
  }
}

} // namespace

std::vector<command> chat_commands() {
  return {
      {"chat",
       "Talk to an endpoint",
       chat,
       {{"ENDPOINT", "The endpoint", names_of<all_endpoints>},
        {"[MESSAGE...]", "Say only this (default: each line until /exit)", nullptr,
         privacy::secret},
        {"--system TEXT", "The system message", nullptr, privacy::secret},
        {"--max-tokens N", "The longest answer"},
        {"--temperature T", "0 always takes the likeliest token"},
        {"--seed N", "Makes answers repeatable"},
        {"--api-key KEY", "A tenant's key (or set TROUPE_API_KEY)", nullptr, privacy::secret}}}};
}

} // namespace troupe::tools::shell
