#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cluster/scaling/throughput_curve.hpp"
#include "cluster/types/replica_event.hpp"

namespace troupe::cluster {

struct learning_terms {
  /// Of an outside engine. 0: the replica is a batcher.
  std::uint32_t slots = 0;
  /// The time within which an answer is due.
  double due_seconds = 0;
  /// Present: the operator's target, and nothing is learned.
  std::optional<std::uint32_t> stated;
};

/// The vertical axis: how many jobs one replica should have at once.
///
/// It looks for the knee of throughput against concurrency, since latency alone rises just as much
/// for a model that gains by batching as for one that only queues. The target is halved at most,
/// and rises into the unknown by a quarter. It comes down while memory is short, jobs are late, or
/// the worker is throttled, and does not rise while the worker waits for a disk or its GPU is
/// saturated.
///
/// An outside engine is held to its target, which is moved to see what happens. A batcher sizes its
/// own batches, so it is only watched, and is held back only under pressure.
class concurrency_learner {
public:
  /// Returns the reason if the target has changed.
  std::optional<std::string> observe(const worker_work_measured& news, const learning_terms& terms,
                                     time_point now);

  [[nodiscard]] replica_concurrency concurrency(const learning_terms& terms) const;

private:
  /// What has been seen since the last step, or since the last point.
  struct stretch {
    job_tally jobs;
    double throttled_seconds = 0;
    /// For a disk, or for a GPU that has no more to give.
    double blocked_seconds = 0;
    double memory_share = 0;

    void add(const stretch& more);
    [[nodiscard]] curve_point point() const;
    [[nodiscard]] bool is_telling(double least_seconds) const;
  };

  struct proposal {
    double target = 0;
    std::string reason;
    bool is_forced = false;
  };

  [[nodiscard]] std::optional<proposal> relieve(const learning_terms& terms, double target) const;
  [[nodiscard]] std::optional<proposal> explore(const learning_terms& terms, double target) const;

  throughput_curve curve_;
  stretch sample_;
  stretch step_;
  std::optional<process_vitals> vitals_;
  /// Absent: an outside engine's slots, and for a batcher not known.
  std::optional<std::uint32_t> target_;
  bool is_held_back_ = false;
  /// The next sample mixes the old target with the new.
  bool is_settling_ = false;
  double last_concurrency_ = 0;
  double cpus_ = 0;
};

} // namespace troupe::cluster
