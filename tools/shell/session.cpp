#include "tools/shell/session.hpp"

#include <strings.h>

#include <fmt/core.h>

#include "tools/shell/json_values.hpp"
#include "tools/shell/terminal/input.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {

bool session::will_ask() const {
  return !assumes_yes && is_terminal(stream::in);
}

void session::confirm(std::string_view question) const {
  if (!will_ask()) {
    return;
  }
  print_text(fmt::format("{} [y/N] ", visible(question)), stream::err);
  std::optional<std::string> answer;
  try {
    answer = read_plain_line();
  } catch (const interrupted&) {
    answer.reset();
  }
  if (!answer) {
    print_text("\n", stream::err);
  }
  const auto is = [&](const char* word) { return ::strcasecmp(answer->c_str(), word) == 0; };
  if (!answer || !(is("y") || is("yes"))) {
    throw std::runtime_error("cancelled; nothing has changed");
  }
}

void session::report(const json& outcome) const {
  if (wants_json) {
    print_json(outcome);
  } else {
    print(line{{text_at(outcome, "message")}});
  }
}

void print_json(const json& value) {
  print_text(json_text(value, is_terminal(stream::out) ? 2 : -1) + '\n');
}

} // namespace troupe::tools::shell
