#pragma once

#include <atomic>
#include <cstdint>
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

  request_intake(std::function<void(group)> hand_over,
                 std::function<void(cluster::request_id)> on_recall);

  cluster::request_id next_id() { return cluster::request_id{++last_id_}; }

  /// The caller must `flush` before it next waits.
  void add(accepted_request request);
  void flush();
  /// Cancels a request that has been handed over, as if its client had left.
  void recall(cluster::request_id id) const { on_recall_(id); }

private:
  std::function<void(group)> hand_over_;
  std::function<void(cluster::request_id)> on_recall_;
  std::atomic<std::uint64_t> last_id_;
  std::mutex mutex_;
  group gathered_;
};

} // namespace troupe::actors
