#include "transport/http/doorbell.hpp"

#include <sys/eventfd.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace troupe::transport::http {
namespace {

doorbell::muffler*& current_muffler() {
  thread_local doorbell::muffler* innermost = nullptr;
  return innermost;
}

} // namespace

doorbell::muffler::muffler() : outer_(std::exchange(current_muffler(), this)) {}

doorbell::muffler::~muffler() {
  current_muffler() = outer_;
  for (const std::shared_ptr<doorbell>& bell : held_) {
    bell->sound();
  }
}

doorbell::doorbell() : signal_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!signal_.is_open()) {
    throw std::system_error(errno, std::generic_category(), "cannot start an HTTP server");
  }
}

void doorbell::ring(std::weak_ptr<connection> caller) {
  std::unique_lock lock(mutex_);
  const bool is_first = callers_.empty();
  callers_.push_back(std::move(caller));
  lock.unlock();
  if (!is_first) {
    return;
  }
  if (muffler* holder = current_muffler()) {
    holder->held_.push_back(shared_from_this());
  } else {
    sound();
  }
}

std::vector<std::weak_ptr<connection>> doorbell::take() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(callers_, {});
}

void doorbell::sound() const {
  eventfd_write(signal_.get(), 1);
}

} // namespace troupe::transport::http
