#pragma once

#include <map>
#include <mutex>
#include <tuple>
#include <vector>

#include "actors/ingress/revision_pick.hpp"
#include "cluster/types/revision_trial.hpp"

namespace troupe::actors {

/// Counts how the revisions in rollouts serve this ingress's requests. Any thread may call it.
class trial_book {
public:
  void add_served(const revision_pick& pick, double seconds) {
    const std::scoped_lock lock(mutex_);
    counts_[{pick.endpoint, pick.rollout, pick.revision}].add_served(seconds);
  }

  void add_failure(const revision_pick& pick) {
    const std::scoped_lock lock(mutex_);
    ++counts_[{pick.endpoint, pick.rollout, pick.revision}].failures;
  }

  /// Adds its counts to these, and forgets those of any other.
  void fill_in(std::vector<cluster::revision_trial>& trials) {
    const std::scoped_lock lock(mutex_);
    decltype(counts_) kept;
    for (cluster::revision_trial& trial : trials) {
      if (auto entry = counts_.extract({trial.endpoint, trial.rollout, trial.revision})) {
        trial += kept.insert(std::move(entry)).position->second;
      }
    }
    counts_ = std::move(kept);
  }

private:
  std::mutex mutex_;
  std::map<std::tuple<std::string, std::uint64_t, std::uint64_t>, cluster::revision_trial> counts_;
};

} // namespace troupe::actors
