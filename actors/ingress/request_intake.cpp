#include "actors/ingress/request_intake.hpp"

#include <random>
#include <utility>

namespace troupe::actors {
namespace {

/// With larger groups, the threads further on would stand idle while one is gathered.
constexpr std::size_t largest_group = 16;

/// So that no two ingresses are likely ever to use the same.
std::uint64_t random_id() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>()(device);
}

} // namespace

request_intake::request_intake(std::function<void(group)> hand_over,
                               std::function<void(cluster::request_id)> on_recall)
    : hand_over_(std::move(hand_over)), on_recall_(std::move(on_recall)), last_id_(random_id()) {}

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
