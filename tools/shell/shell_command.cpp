#include "tools/shell/shell_command.hpp"

#include <cstdlib>
#include <filesystem>

#include <fmt/core.h>

#include "config/config_error.hpp"
#include "tools/shell/commands/help.hpp"
#include "tools/shell/interpreter.hpp"
#include "tools/shell/terminal/input.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

const command& program() {
  static const command row{
      "troupe shell",
      "Look at a cluster and change it: at a prompt, with -c, or from piped lines",
      nullptr,
      {{"--url URL", "Any ingress (default: TROUPE_URL, or http://127.0.0.1:8000)"},
       {"--ca FILE", "For HTTPS, the certificate of a private authority"},
       {"-c, --command COMMAND", "Run this and exit; `;` separates commands"}}};
  return row;
}

api_client client_for(const arguments& given) {
  const char* usual = std::getenv("TROUPE_URL");
  const std::string url =
      given.find("--url").value_or(usual != nullptr && *usual != '\0' ? usual : "127.0.0.1:8000");
  std::optional<std::filesystem::path> authority = given.find("--ca");
  if (authority && !std::filesystem::is_regular_file(*authority)) {
    throw config::config_error(fmt::format("--ca: '{}' is not a file", authority->string()));
  }
  return {parse_origin(url), std::move(authority)};
}

int start(const word_list& words) {
  const arguments given(program(), words);
  if (given.has("--help")) {
    print_help(program());
    print(line{});
    print_overview();
    return 0;
  }
  given.check_complete();
  const session shell{client_for(given), given.has("--json"), given.has("--yes")};
  watch_signals();
  if (given.has("--command")) {
    return run_commands(shell, given.all("--command"));
  }
  return is_terminal(stream::in) ? run_prompt(shell) : run_piped(shell);
}

} // namespace
} // namespace troupe::tools::shell

int troupe::tools::run_shell(const std::vector<std::string>& words) {
  try {
    return shell::start(words);
  } catch (const std::exception& error) {
    return shell::report_failure(error, "troupe: ");
  }
}
