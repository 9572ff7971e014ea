#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>

#include "cluster/metering/meter.hpp"

namespace troupe::actors {

/// A node's meter, where the threads that take requests can use it without a message. It outlives
/// the node's actors, so that no restart of one forgives a debt. Any thread may call it.
class node_meter {
public:
  /// `wake` is called when a report on the leases should go at once, and must be quick.
  node_meter(std::uint64_t incarnation, std::function<void()> wake)
      : meter_(incarnation), wake_(std::move(wake)) {}

  /// Returns `use(meter, now)`, which must be quick.
  template <class Use>
  auto with(const Use& use) {
    const turn own(*this);
    return use(meter_, std::chrono::steady_clock::now());
  }

private:
  class turn {
  public:
    explicit turn(node_meter& owner)
        : owner_(owner), lock_(owner.mutex_), was_urgent_(is_urgent()) {}
    turn(const turn&) = delete;
    turn& operator=(const turn&) = delete;

    ~turn() {
      if (!was_urgent_ && is_urgent()) {
        owner_.wake_();
      }
    }

  private:
    [[nodiscard]] bool is_urgent() const {
      return owner_.meter_.leases().next_deadline() == cluster::time_point::min();
    }

    node_meter& owner_;
    std::scoped_lock<std::mutex> lock_;
    bool was_urgent_;
  };

  std::mutex mutex_;
  cluster::meter meter_;
  std::function<void()> wake_;
};

} // namespace troupe::actors
