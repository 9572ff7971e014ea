#pragma once

#include <memory>
#include <mutex>
#include <type_traits>
#include <utility>
#include <vector>

#include "actors/framework/caf.hpp"

namespace troupe::actors {

/// Holds whichever actor now fills one place in a node's tree. Any thread may call it.
class actor_slot {
public:
  /// Keeps messages for the actor that is about to start.
  void vacate();
  /// Hands the actor what was kept for it.
  void fill(const caf::actor& actor);
  void send(caf::message message);
  [[nodiscard]] caf::actor current() const;

private:
  mutable std::mutex mutex_;
  caf::actor actor_;
  std::vector<caf::message> early_;
};

/// Reaches a supervised actor across its restarts. What is sent between its end and its restart is
/// lost, like what was in its mailbox, so a protocol either repeats itself or has a deadline.
///
/// It converts to any narrower interface. One that was never filled keeps its messages, so give an
/// actor that may not exist an `optional` address.
template <class Handle>
class address {
public:
  address() = default;

  /// For an actor that is never restarted.
  explicit address(const Handle& actor) { slot_->fill(caf::actor_cast<caf::actor>(actor)); }

  template <class Wider>
    requires std::is_constructible_v<Handle, Wider>
  address(const address<Wider>& wider) : slot_(wider.slot()) {} // NOLINT(*-explicit-*)

  template <class Message>
    requires std::is_constructible_v<accepts<Message>, Handle>
  void send(Message message) const {
    slot_->send(caf::make_message(std::move(message)));
  }

  /// For monitoring. During a restart it is null, or an actor that has ended.
  [[nodiscard]] Handle current() const { return caf::actor_cast<Handle>(slot_->current()); }

  [[nodiscard]] const std::shared_ptr<actor_slot>& slot() const { return slot_; }

private:
  std::shared_ptr<actor_slot> slot_ = std::make_shared<actor_slot>();
};

} // namespace troupe::actors
