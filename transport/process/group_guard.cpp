#include "transport/process/group_guard.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

namespace troupe::transport {
namespace {

/// Runs after `fork`, and must not allocate.
[[noreturn]] void stand_guard(pid_t group, int lifeline) {
  if (::setpgid(0, group) != 0) {
    ::_exit(1);
  }
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    static_cast<void>(std::signal(number, SIG_IGN));
  }
  // The whole group may be suspended at the time.
  ::prctl(PR_SET_PDEATHSIG, SIGCONT);
  ::dup2(lifeline, STDIN_FILENO);
  ::fcntl(STDIN_FILENO, F_SETFD, 0);
  close_files_above(STDIN_FILENO);

  // As a shell it keeps no copy of our memory, and is spared by whoever kills us by name.
  const std::array<char*, 1> no_variables{nullptr};
  ::execle("/bin/sh", "group-guard", "-c", "read -r line; kill -KILL 0", nullptr,
           no_variables.data());
  for (char byte = 0; ::read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR;) {
  }
  ::kill(0, SIGKILL);
  ::_exit(1);
}

} // namespace

group_guard::group_guard(std::int32_t group) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  }
  const file_descriptor watched(ends[0]);
  lifeline_ = file_descriptor(ends[1]);
  pid_ = ::fork();
  if (pid_ < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start a process");
  }
  if (pid_ == 0) {
    stand_guard(group, watched.get());
  }
}

group_guard::~group_guard() {
  ::kill(pid_, SIGKILL);
  while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

} // namespace troupe::transport
