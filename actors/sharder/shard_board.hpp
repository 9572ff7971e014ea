#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "cluster/types/shards.hpp"

namespace troupe::actors {

/// The plans that this node has, for the admin API and for a sharder actor that has been restarted.
/// Any thread may call it.
class shard_board {
public:
  using plans = std::map<cluster::shard_domain, std::shared_ptr<const cluster::shard_plan>>;

  void post(const plans& latest) {
    const std::scoped_lock lock(mutex_);
    if (plans_ != latest) {
      plans_ = latest;
    }
  }

  [[nodiscard]] plans read() const {
    const std::scoped_lock lock(mutex_);
    return plans_;
  }

private:
  mutable std::mutex mutex_;
  plans plans_;
};

} // namespace troupe::actors
