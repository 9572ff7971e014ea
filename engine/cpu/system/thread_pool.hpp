#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <thread>
#include <vector>

#include "engine/cpu/kernels/layout.hpp"
#include "engine/cpu/system/read_ahead.hpp"

namespace troupe::engine::cpu {

/// Runs the hundreds of short parallel loops of a step.
///
/// Each thread starts on its own contiguous share of a loop, which keeps its reads sequential, and
/// then takes tasks from the others. A loop ends when its tasks are done, not when every thread has
/// turned up, so a thread that has lost its core delays at most the task that it holds. Between
/// loops a thread reads ahead, then spins, then yields, then sleeps.
class thread_pool {
public:
  /// The caller of `for_each` counts as one of the threads.
  explicit thread_pool(std::size_t threads);
  thread_pool(const thread_pool&) = delete;
  thread_pool& operator=(const thread_pool&) = delete;
  ~thread_pool();

  [[nodiscard]] std::size_t size() const { return shares_.size(); }

  /// Calls `body(task, thread)` for each task below `tasks`, and waits. `body` must not throw.
  template <class Body>
  void for_each(std::size_t tasks, const Body& body) {
    if (tasks == 1) {
      body(0, 0);
      return;
    }
    run(tasks, {&body, [](const void* context, std::size_t task, std::size_t thread) {
                  (*static_cast<const Body*>(context))(task, thread);
                }});
  }

  /// Names memory that a later loop will read in even shares. From the next loop on, a thread that
  /// has to wait fetches the start of its share meanwhile. Shares are counted in bytes here, so
  /// they miss by up to a task where the loop's do not divide evenly. The memory is only
  /// prefetched, and may be freed at any time.
  void expect(std::span<const std::byte> memory) { expected_ = memory; }

private:
  struct loop {
    const void* context = nullptr;
    void (*call)(const void* context, std::size_t task, std::size_t thread) = nullptr;
  };

  struct alignas(8) unclaimed {
    std::uint32_t next = 0;
    std::uint32_t end = 0;
  };

  struct alignas(2 * cache_line_bytes) share {
    std::atomic<unclaimed> tasks;
    /// Its own thread's alone.
    alignas(cache_line_bytes) read_ahead ahead;
  };

  void run(std::size_t tasks, loop body);
  void drain(std::size_t thread);
  void serve(std::size_t thread);

  std::vector<share> shares_;
  /// Read only by a thread that holds a task, which keeps them from changing.
  alignas(2 * cache_line_bytes) loop loop_;
  std::span<const std::byte> expected_;
  std::atomic<std::size_t> unfinished_ = 0;
  alignas(2 * cache_line_bytes) std::atomic<std::uint32_t> sleepers_ = 0;
  std::atomic<std::uint32_t> wake_ups_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<std::jthread> threads_;
};

} // namespace troupe::engine::cpu
