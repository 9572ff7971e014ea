#include "cluster/health/isolation_queue.hpp"

#include <algorithm>
#include <utility>

#include "engine/types/invariant.hpp"

namespace troupe::cluster {

bool isolation_queue::add(attempt_id attempt, bool alone) {
  if (alone) {
    held_alone_.push_back(attempt);
    return false;
  }
  if (isolated_ || !held_alone_.empty()) {
    held_.push_back(attempt);
    return false;
  }
  running_.insert(attempt);
  return true;
}

std::vector<attempt_id> isolation_queue::remove(attempt_id attempt) {
  running_.erase(attempt);
  std::erase(held_, attempt);
  std::erase(held_alone_, attempt);
  if (isolated_ != attempt && (isolated_ || !held_alone_.empty())) {
    return {};
  }
  isolated_.reset();
  running_.insert(held_.begin(), held_.end());
  return std::exchange(held_, {});
}

bool isolation_queue::waits_to_run_alone(attempt_id attempt) const {
  return std::ranges::find(held_alone_, attempt) != held_alone_.end();
}

attempt_id isolation_queue::isolate() {
  invariant(can_isolate(), "an attempt runs alone when no other does");
  isolated_ = held_alone_.front();
  held_alone_.pop_front();
  running_.insert(*isolated_);
  return *isolated_;
}

} // namespace troupe::cluster
