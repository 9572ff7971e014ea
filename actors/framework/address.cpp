#include "actors/framework/address.hpp"

namespace troupe::actors {

void actor_slot::vacate() {
  const std::scoped_lock lock(mutex_);
  actor_ = nullptr;
}

void actor_slot::fill(const caf::actor& actor) {
  const std::scoped_lock lock(mutex_);
  actor_ = actor;
  for (caf::message& message : std::exchange(early_, {})) {
    caf::anon_send(actor_, std::move(message));
  }
}

void actor_slot::send(caf::message message) {
  std::unique_lock lock(mutex_);
  if (const caf::actor actor = actor_) {
    lock.unlock();
    caf::anon_send(actor, std::move(message));
  } else {
    early_.push_back(std::move(message));
  }
}

caf::actor actor_slot::current() const {
  const std::scoped_lock lock(mutex_);
  return actor_;
}

} // namespace troupe::actors
