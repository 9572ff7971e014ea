#include "engine/cpu/system/thread_pool.hpp"

#include <pthread.h>

#include <algorithm>
#include <chrono>

namespace troupe::engine::cpu {
namespace {

using steady = std::chrono::steady_clock;

/// About the length of one task. Spinning longer would starve whatever shares the core.
constexpr std::chrono::microseconds spin_time{20};
/// Longer than the gap between two steps, so that a busy engine never pays for a wake-up.
constexpr std::chrono::microseconds yield_time{2000};

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Returns whether `ready` came true within `yield_time`.
template <class Condition>
bool poll(read_ahead& ahead, const Condition& ready) {
  do {
    if (ready()) {
      return true;
    }
  } while (ahead.advance());
  const steady::time_point start = steady::now();
  while (!ready()) {
    const steady::duration waited = steady::now() - start;
    if (waited < spin_time) {
      relax();
    } else if (waited < yield_time) {
      std::this_thread::yield();
    } else {
      return false;
    }
  }
  return true;
}

} // namespace

thread_pool::thread_pool(std::size_t threads) : shares_(std::max<std::size_t>(threads, 1)) {
  for (std::size_t thread = 1; thread < threads; ++thread) {
    threads_.emplace_back([this, thread] { serve(thread); });
  }
}

thread_pool::~thread_pool() {
  stopping_ = true;
  ++wake_ups_;
  wake_ups_.notify_all();
}

void thread_pool::run(std::size_t tasks, loop body) {
  loop_ = body;
  unfinished_.store(tasks, std::memory_order_relaxed);
  for (std::size_t thread = size(); thread-- > 0;) {
    const index_range part = even_part(tasks, size(), thread);
    shares_[thread].tasks.store(
        {static_cast<std::uint32_t>(part.first), static_cast<std::uint32_t>(part.end())},
        std::memory_order_release);
  }
  // A thread that falls asleep just now misses this loop. The others take its share.
  if (sleepers_.load(std::memory_order_relaxed) > 0) {
    sleepers_ = 0;
    ++wake_ups_;
    wake_ups_.notify_all();
  }
  drain(0);
  const auto is_done = [&] { return unfinished_.load(std::memory_order_acquire) == 0; };
  while (!poll(shares_[0].ahead, is_done)) {
  }
}

void thread_pool::drain(std::size_t thread) {
  std::size_t finished = 0;
  for (std::size_t offset = 0; offset < size(); ++offset) {
    std::atomic<unclaimed>& tasks = shares_[(thread + offset) % size()].tasks;
    unclaimed seen = tasks.load(std::memory_order_relaxed);
    while (seen.next < seen.end) {
      // Others take from the far end, and so leave the owner's reads in sequence.
      const bool own = offset == 0;
      const unclaimed rest =
          own ? unclaimed{seen.next + 1, seen.end} : unclaimed{seen.next, seen.end - 1};
      if (tasks.compare_exchange_weak(seen, rest, std::memory_order_acquire,
                                      std::memory_order_relaxed)) {
        loop_.call(loop_.context, own ? seen.next : rest.end, thread);
        ++finished;
        seen = rest;
      }
    }
  }
  if (finished > 0) {
    const index_range part = even_part(expected_.size(), size(), thread);
    shares_[thread].ahead.aim(expected_.subspan(part.first, part.count));
    unfinished_.fetch_sub(finished, std::memory_order_release);
  }
}

void thread_pool::serve(std::size_t thread) {
  pthread_setname_np(pthread_self(), "troupe-compute");
  const auto has_work = [&] {
    const unclaimed tasks = shares_[thread].tasks.load(std::memory_order_relaxed);
    return tasks.next < tasks.end || stopping_.load(std::memory_order_relaxed);
  };
  while (!stopping_) {
    if (poll(shares_[thread].ahead, has_work)) {
      drain(thread);
      continue;
    }
    const std::uint32_t wake_ups = wake_ups_;
    ++sleepers_;
    if (!stopping_) {
      wake_ups_.wait(wake_ups);
    }
  }
}

} // namespace troupe::engine::cpu
