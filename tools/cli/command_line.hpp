#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "config/serve_settings.hpp"

namespace troupe::tools {

/// The command with which a node starts its workers. No help mentions it.
inline constexpr std::string_view worker_command_name = "worker";

/// The help or the version.
struct text_command {
  std::string text;
};

struct bench_arguments {
  std::vector<std::string> arguments;
};

struct worker_command {};

using command = std::variant<text_command, config::serve_settings, bench_arguments, worker_command>;

/// `arguments` are those after the program's name. Throws `config::config_error`.
command parse_command_line(std::vector<std::string> arguments);

} // namespace troupe::tools
