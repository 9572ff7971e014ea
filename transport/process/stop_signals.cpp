#include "transport/process/stop_signals.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

namespace troupe::transport {
namespace {

file_descriptor checked(int number) {
  if (number < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot watch for signals");
  }
  return file_descriptor(number);
}

file_descriptor block_stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return checked(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

} // namespace

stop_signals::stop_signals()
    : signals_(block_stop_signals()), finished_(checked(::eventfd(0, EFD_CLOEXEC))) {}

bool stop_signals::wait() const {
  while (true) {
    std::array<pollfd, 2> watched{{{finished_.get(), POLLIN, 0}, {signals_.get(), POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), -1);
    if (watched[0].revents != 0) {
      return false;
    }
    signalfd_siginfo received{};
    if (::read(signals_.get(), &received, sizeof received) > 0) {
      return true;
    }
  }
}

void stop_signals::finish() const {
  ::eventfd_write(finished_.get(), 1);
}

} // namespace troupe::transport
