#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "cluster/types/event.hpp"
#include "cluster/types/time.hpp"
#include "engine/types/gpus.hpp"

namespace troupe::cluster {

/// Says which of a node's GPUs are set aside: one whose driver reports trouble, for as long as it
/// does, and one that keeps ending its workers, for a while.
class gpu_judge {
public:
  /// More than one input can cause before it is quarantined.
  static constexpr std::size_t most_faults = 5;
  static constexpr std::chrono::minutes fault_memory{10};
  static constexpr std::chrono::minutes time_aside{30};

  gpu_judge(std::string node, std::vector<engine::gpu_state> gpus)
      : node_(std::move(node)), gpus_(std::move(gpus)) {}

  void note_fault(const std::string& uuid, const std::string& error, time_point now);

  /// A GPU without a reading is lost. Returns the news.
  [[nodiscard]] std::vector<event> follow(const std::vector<engine::gpu_state>& readings,
                                          time_point now);

  [[nodiscard]] const std::vector<engine::gpu_state>& gpus() const { return gpus_; }

private:
  struct history {
    std::deque<time_point> faults;
    time_point aside_until = time_point::min();
    std::string reason;
  };

  std::string node_;
  std::vector<engine::gpu_state> gpus_;
  std::map<std::string, history> histories_;
};

} // namespace troupe::cluster
