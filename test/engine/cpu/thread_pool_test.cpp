#include "engine/cpu/system/thread_pool.hpp"

#include <algorithm>
#include <atomic>
#include <span>
#include <vector>

#include <catch2/catch.hpp>

namespace troupe::engine::cpu {
namespace {

TEST_CASE("every task of every loop runs once, and its writes are seen afterwards") {
  thread_pool threads(GENERATE(1, 2, 5));
  bool each_once = true;
  std::atomic<bool> shared_a_thread = false;
  std::vector<std::atomic<bool>> inside(threads.size());
  const std::vector<std::byte> memory(100'000);
  for (std::size_t loop = 0; loop < 2000; ++loop) {
    threads.expect(std::span(memory).subspan(loop % 7, loop % 3 * 40'001));
    std::vector<int> runs(loop % 23);
    threads.for_each(runs.size(), [&](std::size_t task, std::size_t thread) {
      if (inside.at(thread).exchange(true)) {
        shared_a_thread = true;
      }
      ++runs[task];
      inside.at(thread) = false;
    });
    each_once = each_once && std::ranges::all_of(runs, [](int count) { return count == 1; });
  }
  CHECK(each_once);
  CHECK_FALSE(shared_a_thread);
}

TEST_CASE("the others take the share of a thread that is held up") {
  thread_pool threads(2);
  constexpr std::size_t tasks = 40;
  std::atomic<std::size_t> finished = 0;
  // A sleeping thread may miss a loop, so the caller never waits for it: only it is held up.
  threads.for_each(tasks, [&](std::size_t /*task*/, std::size_t thread) {
    while (thread == 1 && finished < tasks - 1) {
      std::this_thread::yield();
    }
    ++finished;
  });
  CHECK(finished == tasks);
}

} // namespace
} // namespace troupe::engine::cpu
