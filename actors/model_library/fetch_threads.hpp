#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>

#include "actors/model_library/model_library.hpp"

namespace troupe::actors {

/// Finds a model's files, and blocks while it downloads them. Throws, and soon once asked to stop.
using model_resolver =
    std::function<engine::model_source(const std::string& model, const std::stop_token& stop)>;

/// From a folder or the Hugging Face hub, with progress on standard error.
engine::model_source resolve_from_hub(const std::string& model, const std::stop_token& stop);

/// Fetches each model on a thread of its own, so that a long download holds up no other. Its
/// destructor stops them and waits.
class fetch_threads {
public:
  explicit fetch_threads(model_resolver resolve) : resolve_(std::move(resolve)) {}

  /// A `model_fetcher`.
  void start(const std::string& model,
             std::function<void(std::variant<fetched_model, std::string>)> done);

private:
  struct job {
    std::atomic<bool> has_ended = false;
    std::jthread thread;
  };

  model_resolver resolve_;
  std::mutex mutex_;
  std::list<job> jobs_;
};

} // namespace troupe::actors
