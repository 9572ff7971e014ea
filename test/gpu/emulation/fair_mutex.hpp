#pragma once

#include <atomic>
#include <thread>

namespace troupe::test::emulation {

/// A recursive mutex that threads get in the order in which they asked.
class fair_mutex {
public:
  void lock() {
    if (owner_ != std::this_thread::get_id()) {
      queue_up();
    }
    ++depth_;
  }

  void unlock() {
    if (--depth_ == 0) {
      pass_on();
    }
  }

  /// For its owner: whether another thread waits for it.
  [[nodiscard]] bool is_wanted() const { return tickets_ - served_ > 1; }

  /// However often its owner has locked it, each thread that waits has it once.
  void give_way() {
    const int depth = depth_;
    depth_ = 0;
    pass_on();
    queue_up();
    depth_ = depth;
  }

private:
  void queue_up() {
    const unsigned ticket = tickets_++;
    for (unsigned now = served_; now != ticket; now = served_) {
      served_.wait(now);
    }
    owner_ = std::this_thread::get_id();
  }

  void pass_on() {
    owner_ = std::thread::id();
    ++served_;
    served_.notify_all();
  }

  std::atomic<unsigned> tickets_ = 0;
  std::atomic<unsigned> served_ = 0;
  std::atomic<std::thread::id> owner_;
  int depth_ = 0;
};

} // namespace troupe::test::emulation
