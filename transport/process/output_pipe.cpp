#include "transport/process/output_pipe.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include <array>
#include <cerrno>
#include <string>
#include <system_error>

namespace troupe::transport {

output_pipe::output_pipe(std::function<void(std::string_view)> listener)
    : finished_(::eventfd(0, EFD_CLOEXEC)) {
  std::array<int, 2> ends{};
  if (!finished_.is_open() || ::pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  }
  outlet_ = file_descriptor(ends[0]);
  inlet_ = file_descriptor(ends[1]);
  thread_ = std::thread([this, listener = std::move(listener)] { pump(listener); });
}

void output_pipe::finish() {
  if (thread_.joinable()) {
    ::eventfd_write(finished_.get(), 1);
    thread_.join();
  }
}

void output_pipe::pump(const std::function<void(std::string_view)>& listener) const {
  for (bool is_last = false; !is_last;) {
    std::array<pollfd, 2> watched{{{finished_.get(), POLLIN, 0}, {outlet_.get(), POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), -1);
    is_last = watched[0].revents != 0;
    int waiting = 0;
    if (::ioctl(outlet_.get(), FIONREAD, &waiting) != 0 || waiting == 0) {
      continue;
    }
    std::string text(static_cast<std::size_t>(waiting), '\0');
    if (const auto size = ::read(outlet_.get(), text.data(), text.size()); size > 0) {
      listener({text.data(), static_cast<std::size_t>(size)});
    }
  }
}

} // namespace troupe::transport
