#pragma once

#include <string_view>

#include "tools/shell/api_client.hpp"

namespace troupe::tools::shell {

/// What a command runs in. Each gets a copy, so its `--json` and `--yes` end with it.
struct session {
  api_client api;
  bool wants_json = false;
  bool assumes_yes = false;
  /// Set by a command to end the shell.
  bool is_over = false;

  /// Whether `confirm` asks: at a terminal, without `--yes`.
  [[nodiscard]] bool will_ask() const;
  /// Throws unless the answer is yes.
  void confirm(std::string_view question) const;

  /// Prints the reply to a change.
  void report(const json& outcome) const;
};

/// One line, or indented on a terminal.
void print_json(const json& value);

} // namespace troupe::tools::shell
