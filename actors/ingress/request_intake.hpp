#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "actors/ingress/exchange.hpp"

namespace troupe::actors {

/// Gathers requests that arrive together, so that they wake each thread on their way once, and
/// reach a model as one batch. Any thread may call it.
class request_intake {
public:
  using group = std::vector<accepted_request>;

  explicit request_intake(std::function<void(group)> hand_over);

  /// The caller must `flush` before it next waits.
  void add(accepted_request request);
  void flush();

private:
  std::function<void(group)> hand_over_;
  std::mutex mutex_;
  group gathered_;
};

} // namespace troupe::actors
