#pragma once

#include <utility>

#include "actors/framework/address.hpp"

namespace troupe::actors {

/// Holds on to one run of a supervised actor. Whatever is sent to it either arrives, or is followed
/// by a `down_msg`, which an `address` alone does not promise.
template <class Handle>
class watched_address {
public:
  explicit watched_address(address<Handle> place) : place_(std::move(place)) {}

  /// Call it for each view, since one follows every restart.
  template <class Self>
  void refresh(Self* self) {
    if (actor_) {
      return;
    }
    actor_ = place_.current();
    if (actor_) {
      self->monitor(actor_);
    }
  }

  /// Returns whether it is this actor that has ended, and then lets go of it.
  bool has_ended(const caf::down_msg& down) {
    if (!actor_ || actor_.address() != down.source) {
      return false;
    }
    actor_ = nullptr;
    return true;
  }

  /// Null from its end until the next `refresh`.
  [[nodiscard]] const Handle& get() const { return actor_; }

private:
  address<Handle> place_;
  Handle actor_;
};

} // namespace troupe::actors
