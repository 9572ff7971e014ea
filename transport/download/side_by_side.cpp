#include "transport/download/side_by_side.hpp"

#include <algorithm>
#include <exception>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

namespace troupe::transport {
namespace {

class another_file_failed : public std::exception {};

class file_crew {
public:
  file_crew(std::size_t count, const file_task& task, const progress_listener& on_progress)
      : count_(count), task_(task), on_progress_(on_progress) {}

  void work() {
    std::unique_lock lock(mutex_);
    while (next_ < count_ && !failure_) {
      const std::size_t index = next_++;
      running_.insert(index);
      lock.unlock();
      std::exception_ptr thrown;
      try {
        task_(index, [this, index](const download_progress& now) { hear(index, now); });
      } catch (...) {
        thrown = std::current_exception();
      }
      lock.lock();
      failure_ = failure_ ? failure_ : thrown;
      running_.erase(index);
    }
  }

  void throw_any_failure() const {
    if (failure_) {
      std::rethrow_exception(failure_);
    }
  }

private:
  void hear(std::size_t index, const download_progress& now) {
    const std::scoped_lock lock(mutex_);
    if (failure_) {
      throw another_file_failed();
    }
    if (index == *running_.begin() || now.state == download_progress::phase::done ||
        now.state == download_progress::phase::retrying) {
      on_progress_(now);
    }
  }

  std::size_t count_;
  const file_task& task_;
  const progress_listener& on_progress_;
  std::mutex mutex_;
  std::size_t next_ = 0;
  std::set<std::size_t> running_;
  std::exception_ptr failure_;
};

} // namespace

void run_side_by_side(std::size_t count, std::size_t width, const file_task& task,
                      const progress_listener& on_progress) {
  file_crew crew(count, task, on_progress);
  std::vector<std::jthread> threads;
  while (threads.size() + 1 < std::min(count, width)) {
    threads.emplace_back([&crew] { crew.work(); });
  }
  crew.work();
  threads.clear();
  crew.throw_any_failure();
}

} // namespace troupe::transport
