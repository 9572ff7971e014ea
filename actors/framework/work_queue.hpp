#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace troupe::actors {

/// Runs jobs that are too slow for an I/O or scheduler thread, oldest first.
class work_queue {
public:
  struct settings {
    /// At most 15 characters.
    std::string thread_name;
    std::size_t threads = 1;
    /// Of the jobs that wait.
    std::size_t capacity_bytes = 0;
    /// Added to the threads' nice value.
    int niceness = 0;
  };

  explicit work_queue(const settings& wanted);
  work_queue(const work_queue&) = delete;
  work_queue& operator=(const work_queue&) = delete;
  /// Waits for the jobs that run, and drops the others.
  ~work_queue();

  /// False if it is full. `job` must not throw.
  [[nodiscard]] bool try_push(std::size_t bytes, std::function<void()> job);

private:
  struct entry {
    std::size_t bytes = 0;
    std::function<void()> job;
  };

  void work();

  std::size_t capacity_bytes_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<entry> waiting_;
  std::size_t waiting_bytes_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

} // namespace troupe::actors
