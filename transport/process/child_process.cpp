#include "transport/process/child_process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <future>
#include <string_view>
#include <system_error>
#include <utility>

#include <fmt/core.h>

#include "transport/isolation/path_shield.hpp"
#include "transport/process/output_pipe.hpp"

namespace troupe::transport {
namespace {

constexpr int cannot_confine_code = 126;
constexpr int cannot_run_code = 127;

std::vector<std::string> environment_of(const child_command& command) {
  std::vector<std::string> kept;
  for (char** entry = environ; command.inherits_environment && *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    const std::string name(assignment.substr(0, assignment.find('=')));
    if (std::ranges::count(command.withheld_variables, name) == 0 &&
        !command.variables.contains(name)) {
      kept.emplace_back(assignment);
    }
  }
  for (const auto& [name, value] : command.variables) {
    kept.push_back(fmt::format("{}={}", name, value));
  }
  return kept;
}

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) {
    pointers.push_back(text.data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

/// All that the child needs between `fork` and `exec`, where another thread may have held any lock:
/// it must not allocate there.
struct birth {
  const child_command& command;
  char** arguments;
  char** environment;
  const path_shield& shield;
  int link;
  int output;
  pid_t parent;
};

[[noreturn]] void become(const birth& child) {
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != child.parent) {
    ::_exit(cannot_run_code);
  }
  sigset_t none;
  sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
  if ((child.command.before_exec && !child.command.before_exec()) || !child.shield.raise()) {
    ::_exit(cannot_confine_code);
  }

  // In a parent that was started without standard streams, these two may have their numbers.
  const int link = ::fcntl(child.link, F_DUPFD, inherited_link_descriptor + 1);
  const int output = ::fcntl(child.output, F_DUPFD, inherited_link_descriptor + 1);
  ::dup2(::open("/dev/null", O_RDONLY), STDIN_FILENO);
  ::dup2(output, STDOUT_FILENO);
  ::dup2(output, STDERR_FILENO);
  ::dup2(link, inherited_link_descriptor);
  close_files_above(link >= 0 ? inherited_link_descriptor : STDERR_FILENO);
  const std::filesystem::path& folder = child.command.working_folder;
  if (!folder.empty() && ::chdir(folder.c_str()) != 0) {
    ::_exit(cannot_run_code);
  }
  ::execve(child.command.program.c_str(), child.arguments, child.environment);
  ::_exit(cannot_run_code);
}

pid_t launch(const child_command& command, file_descriptor link, int output) {
  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> environment = environment_of(command);
  std::vector<char*> argument_pointers = null_terminated(arguments);
  std::vector<char*> environment_pointers = null_terminated(environment);
  const path_shield shield(command.withheld_paths, command.granted_paths);
  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start a process");
  }
  if (child == 0) {
    become({command, argument_pointers.data(), environment_pointers.data(), shield, link.get(),
            output, parent});
  }
  // Whichever of the two runs first, the group exists from here on.
  ::setpgid(child, child);
  return child;
}

siginfo_t wait_for(pid_t child, int options) {
  siginfo_t status{};
  while (::waitid(P_PID, static_cast<id_t>(child), &status, WEXITED | options) != 0 &&
         errno == EINTR) {
  }
  return status;
}

process_end describe(const siginfo_t& status) {
  constexpr std::array faults{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
  if (status.si_code == CLD_EXITED) {
    return {fmt::format("exited with code {}", status.si_status), true};
  }
  const char* name = ::sigabbrev_np(status.si_status);
  return {name != nullptr ? fmt::format("was killed by SIG{}", name)
                          : fmt::format("was killed by signal {}", status.si_status),
          std::ranges::count(faults, status.si_status) > 0};
}

} // namespace

socket_pair make_socket_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make a socket pair");
  }
  return {file_descriptor(ends[0]), file_descriptor(ends[1])};
}

child_process::child_process(const child_command& command, file_descriptor link,
                             output_listener on_output, exit_listener on_exit) {
  // If our own parent ignored this signal, the kernel would reap our children unseen.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));

  auto output = std::make_shared<output_pipe>(std::move(on_output));

  // The kernel kills the child when the thread that forked it ends, not the process. So it gets a
  // thread that lasts exactly as long as it does.
  std::packaged_task<pid_t()> start(
      [&] { return launch(command, std::move(link), output->inlet()); });
  const std::shared_future<pid_t> started = start.get_future().share();
  std::thread thread(
      [start = std::move(start), started, output, on_exit = std::move(on_exit)]() mutable {
        start();
        pid_t child = 0;
        try {
          child = started.get();
        } catch (const std::exception&) {
          return; // The constructor throws it.
        }
        const siginfo_t status = wait_for(child, WNOWAIT);
        ::kill(-child, SIGKILL);
        output->finish();
        on_exit(describe(status));
      });
  try {
    pid_ = started.get();
  } catch (...) {
    thread.join();
    throw;
  }
  parent_thread_ = std::move(thread);
  try {
    if (command.may_have_children) {
      guard_.emplace(pid_);
    }
  } catch (...) {
    end();
    throw;
  }
}

child_process::~child_process() {
  end();
}

void child_process::end() {
  kill();
  parent_thread_.join();
  guard_.reset();
  wait_for(pid_, 0);
}

void child_process::kill() const {
  ::kill(-pid_, SIGKILL);
  ::kill(pid_, SIGKILL);
}

} // namespace troupe::transport
