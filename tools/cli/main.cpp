#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <exception>
#include <span>
#include <string>
#include <variant>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "actors/worker/grammar_process.hpp"
#include "actors/worker/worker_process.hpp"
#include "config/config_file.hpp"
#include "tools/bench/bench_command.hpp"
#include "tools/certs/certs_command.hpp"
#include "tools/cli/check_command.hpp"
#include "tools/cli/command_line.hpp"
#include "tools/cli/doctor_command.hpp"
#include "tools/cli/node_command.hpp"
#include "tools/cli/serve_command.hpp"
#include "tools/flags/usage_error.hpp"
#include "tools/shell/shell_command.hpp"
#include "tools/sim/sim_command.hpp"
#include "tools/trace/trace.hpp"
#include "transport/console/log.hpp"

namespace troupe::tools {
namespace {

constexpr int done = 0;
constexpr int failed = 1;
constexpr int wrong_usage = 2;

/// The number of a closed standard stream would go to the next socket, and the log with it.
void fill_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) {
      ::open("/dev/null", O_RDWR);
    }
  }
}

void prepare_to_serve(transport::log_format format = transport::chosen_log_format()) {
  fill_standard_streams();
  // Neither a client nor a reader of the log may end the process by going away.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  transport::start_log(format);
}

int run(const text_command& command) {
  fmt::print("{}", command.text);
  return done;
}

int run(const config::serve_settings& settings) {
  prepare_to_serve();
  run_serve(settings);
  return done;
}

int run(const node_command& command) {
  prepare_to_serve();
  run_node(command);
  return done;
}

int run(const check_command& command) {
  run_check(command);
  return done;
}

int run(const doctor_command& command) {
  // Standard output is for the findings alone.
  transport::start_log(transport::log_format::text);
  return run_doctor(command) ? done : failed;
}

int run(const certs_command& command) {
  make_certificates(config::load_config_file(command.file).cluster);
  return done;
}

int run(const bench_arguments& command) {
  return run_bench(command.arguments);
}

int run(const sim_arguments& command) {
  sim::run_sim(command.arguments);
  return done;
}

int run(const shell_arguments& command) {
  fill_standard_streams();
  return run_shell(command.arguments);
}

int run(worker_command /*command*/) {
  // Its node makes JSON of these lines, as of all else that a worker prints.
  prepare_to_serve(transport::log_format::text);
  actors::run_worker_process();
  return done;
}

int run(grammar_command /*command*/) {
  actors::run_grammar_process();
  return done;
}

/// An error may quote a file or a server, and still has to be one line that a terminal only shows.
int report(std::string error, int exit_code) {
  if (transport::is_log_json()) {
    spdlog::error("{}", error);
    return exit_code;
  }
  std::ranges::replace_if(
      error, [](unsigned char letter) { return letter < ' '; }, ' ');
  static_cast<void>(std::fputs(fmt::format("troupe: {}\n", error).c_str(), stderr));
  return exit_code;
}

int run_program(std::span<char*> arguments) {
  try {
    return std::visit([](const auto& chosen) { return run(chosen); },
                      parse_command_line({arguments.begin(), arguments.end()}));
  } catch (const config::file_errors& errors) {
    if (transport::is_log_json()) {
      return report(errors.what(), wrong_usage);
    }
    static_cast<void>(std::fputs(fmt::format("{}\n", errors.what()).c_str(), stderr));
    return wrong_usage;
  } catch (const config::config_error& error) {
    return report(error.what(), wrong_usage);
  } catch (const usage_error& error) {
    return report(error.what(), wrong_usage);
  } catch (const trace_error& error) {
    return report(error.what(), wrong_usage);
  } catch (const std::exception& error) {
    return report(error.what(), failed);
  }
}

} // namespace
} // namespace troupe::tools

int main(int argc, char** argv) {
  return troupe::tools::run_program({argv + std::min(argc, 1), argv + argc});
}
