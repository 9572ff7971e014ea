#pragma once

#include <chrono>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "cluster/types/time.hpp"
#include "cluster/types/views.hpp"

namespace troupe::cluster {

struct slow_verdict {
  replica_id replica;
  /// One line, with the numbers.
  std::string reason;
  /// A new worker has not cured it, so it is to be left as it is. This is said once.
  bool is_chronic = false;
};

/// Decides which of one node's replicas are much slower than their siblings: the ready replicas of
/// the same endpoint, revision, numerics and number of threads.
class slow_judge {
public:
  /// Against the siblings' median.
  static constexpr double slowdown = 4;
  /// Above this, steps take under 10 ms, and mostly measure the kernel's scheduler.
  static constexpr double harmless_speed = 100;
  /// It has to be slow for this much time in which it has requests.
  static constexpr std::chrono::seconds patience{10};
  /// After a restart it has to keep up for this long before it can be restarted again.
  static constexpr std::chrono::minutes probation{10};

  /// `replicas` are those of the whole cluster. A verdict is repeated until `drained` is called.
  [[nodiscard]] std::vector<slow_verdict> examine(std::span<const replica_view> replicas,
                                                  const std::string& node, time_point now);

  void drained(const replica_id& replica);

private:
  struct record {
    std::uint64_t revision = 0;
    duration slow_for{};
    duration sound_for{};
    bool is_on_probation = false;
    bool is_chronic = false;
  };

  std::map<replica_id, record> records_;
  time_point last_examined_;
};

} // namespace troupe::cluster
