#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "actors/model_library/model_finder.hpp"

namespace troupe::actors {

/// Runs each order on a thread of its own, so that a long download holds up no other. Its
/// destructor stops them and waits.
class fetch_threads {
public:
  explicit fetch_threads(model_finder finder) : finder_(std::move(finder)) {}

  /// A `model_fetcher`.
  void start(const cluster::fetch_order& order, std::function<void(cluster::fetch_result)> done);

private:
  struct job {
    std::atomic<bool> has_ended = false;
    std::jthread thread;
  };

  model_finder finder_;
  std::mutex mutex_;
  std::list<job> jobs_;
};

} // namespace troupe::actors
