#pragma once

#include <filesystem>
#include <optional>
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

struct node_command {
  std::filesystem::path file;
  std::string name;
};

struct check_command {
  std::filesystem::path file;
};

struct doctor_command {
  /// Empty: it checks for `serve`.
  node_command node;
  bool wants_json = false;
};

struct certs_command {
  std::filesystem::path file;
};

struct bench_arguments {
  std::vector<std::string> arguments;
};

struct sim_arguments {
  std::vector<std::string> arguments;
};

struct shell_arguments {
  std::vector<std::string> arguments;
};

struct worker_command {};

/// Only a worker gives it.
struct grammar_command {};

using command = std::variant<text_command, config::serve_settings, node_command, check_command,
                             doctor_command, certs_command, bench_arguments, sim_arguments,
                             shell_arguments, worker_command, grammar_command>;

/// Throws `config::config_error` for a flag of `serve` that its runtime does not take, or lacks.
/// `found` is the runtime that the model's files call for.
void check_flags_fit(const config::endpoint_settings& endpoint,
                     std::optional<config::runtime_kind> found);

/// `arguments` are those after the program's name. Throws `config::config_error`.
command parse_command_line(std::vector<std::string> arguments);

} // namespace troupe::tools
