#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <variant>
#include <vector>

#include "engine/types/request_error.hpp"

namespace troupe::transport {

class transfer_loop;

/// Fetches the pictures that clients name, all on one thread, so that a slow host holds up no
/// other. Any thread may call it.
class picture_fetcher {
public:
  /// The file, or an error whose text goes on from "it".
  using outcome = std::variant<std::string, engine::request_error>;

  struct order {
    std::string url;
    /// The URL's host must be among them, and so must that of each redirect.
    std::vector<std::string> hosts;
    /// Called once, on any thread, unless it or the fetcher is stopped first. It must be quick.
    std::function<void(outcome)> done;
    std::stop_token stop;
  };

  picture_fetcher();
  picture_fetcher(const picture_fetcher&) = delete;
  picture_fetcher& operator=(const picture_fetcher&) = delete;
  ~picture_fetcher();

  void fetch(order wanted);
  /// No `done` is called after this.
  void stop();

private:
  class download;

  void run();

  std::mutex mutex_;
  std::vector<order> arrived_;
  bool is_stopped_ = false;
  /// Both are made for the first order.
  std::unique_ptr<transfer_loop> loop_;
  std::thread thread_;
};

} // namespace troupe::transport
