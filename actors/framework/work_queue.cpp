#include "actors/framework/work_queue.hpp"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <utility>

namespace troupe::actors {

work_queue::work_queue(const settings& wanted) : capacity_bytes_(wanted.capacity_bytes) {
  for (std::size_t count = 0; count < wanted.threads; ++count) {
    threads_.emplace_back([this, wanted] {
      pthread_setname_np(pthread_self(), wanted.thread_name.c_str());
      // On Linux each thread has a nice value of its own.
      const auto thread = static_cast<id_t>(gettid());
      setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + wanted.niceness);
      work();
    });
  }
}

work_queue::~work_queue() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) {
    thread.join();
  }
}

bool work_queue::try_push(std::size_t bytes, std::function<void()> job) {
  {
    const std::scoped_lock lock(mutex_);
    if (waiting_bytes_ + bytes > capacity_bytes_) {
      return false;
    }
    waiting_bytes_ += bytes;
    waiting_.push_back({bytes, std::move(job)});
  }
  changed_.notify_one();
  return true;
}

void work_queue::work() {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
    if (stopping_) {
      return;
    }
    const entry next = std::move(waiting_.front());
    waiting_.pop_front();
    waiting_bytes_ -= next.bytes;
    lock.unlock();
    next.job();
  }
}

} // namespace troupe::actors
