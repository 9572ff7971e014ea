#pragma once

#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

namespace troupe::transport::telemetry {

struct batch_settings {
  /// At most 15 characters.
  const char* thread_name = "";
  /// Of the items that wait, beside those that are being consumed.
  std::size_t capacity_bytes = 0;
  std::chrono::milliseconds period{};
};

/// Takes items from any thread without waiting, and gives them to `consume` on a thread of its own:
/// each period even if there are none, sooner if it fills up, and a last time as it ends.
template <class Item>
class batch_queue {
public:
  /// `consume` must not throw.
  batch_queue(batch_settings settings, std::function<void(std::vector<Item>)> consume)
      : settings_(settings),
        consume_(std::move(consume)),
        thread_([this](const std::stop_token& stop) { work(stop); }) {}

  /// False if it is full.
  [[nodiscard]] bool try_push(Item item, std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    if (bytes_ + bytes > settings_.capacity_bytes) {
      return false;
    }
    items_.push_back(std::move(item));
    bytes_ += bytes;
    if (is_filling_up()) {
      filled_.notify_one();
    }
    return true;
  }

private:
  [[nodiscard]] bool is_filling_up() const { return bytes_ > settings_.capacity_bytes / 4; }

  void work(const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), settings_.thread_name);
    for (bool is_last = false; !is_last;) {
      std::unique_lock lock(mutex_);
      filled_.wait_for(lock, stop, settings_.period, [this] { return is_filling_up(); });
      is_last = stop.stop_requested();
      std::vector<Item> batch = std::exchange(items_, {});
      bytes_ = 0;
      lock.unlock();
      consume_(std::move(batch));
    }
  }

  batch_settings settings_;
  std::function<void(std::vector<Item>)> consume_;
  std::mutex mutex_;
  std::condition_variable_any filled_;
  std::vector<Item> items_;
  std::size_t bytes_ = 0;
  std::jthread thread_;
};

} // namespace troupe::transport::telemetry
