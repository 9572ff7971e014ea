#include "actors/ingress/request_intake.hpp"

#include <utility>

namespace troupe::actors {
namespace {

/// With larger groups, the threads further on would stand idle while one is gathered.
constexpr std::size_t largest_group = 16;

} // namespace

request_intake::request_intake(std::function<void(group)> hand_over)
    : hand_over_(std::move(hand_over)) {}

void request_intake::add(accepted_request request) {
  std::unique_lock lock(mutex_);
  gathered_.push_back(std::move(request));
  const bool is_full = gathered_.size() >= largest_group;
  lock.unlock();
  if (is_full) {
    flush();
  }
}

void request_intake::flush() {
  std::unique_lock lock(mutex_);
  group ready = std::exchange(gathered_, {});
  lock.unlock();
  if (!ready.empty()) {
    hand_over_(std::move(ready));
  }
}

} // namespace troupe::actors
