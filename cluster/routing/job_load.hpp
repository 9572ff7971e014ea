#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "cluster/types/ids.hpp"
#include "engine/types/replica.hpp"
#include "engine/types/step_costs.hpp"

namespace troupe::cluster {

/// What a job asks of one replica.
struct job_demand {
  /// Rows, or tokens.
  std::uint64_t size = 0;
  /// Of the replica's time, in a full batch or with all slots busy.
  double seconds = 0;
  bool is_guaranteed = false;
};

/// One router's account of the jobs on a replica without KV blocks: its own, and those of other
/// ingresses as of the last report.
///
/// The replica is sent enough to form full batches, or to keep its slots busy, and no more: what
/// waits at the router can still be ordered fairly, or go to another replica. A guaranteed job goes
/// first at the worker too, so for it only its like count.
class job_load {
public:
  /// Without `slots` it works in batches.
  void follow(const engine::step_costs& costs, std::uint32_t slots,
              const engine::replica_load& reported);

  /// The replica's concurrency target, where that is to hold it back.
  void limit_to(std::optional<std::uint32_t> jobs) { limit_ = jobs; }

  void add(attempt_id attempt, const job_demand& demand);
  void remove(attempt_id attempt);

  [[nodiscard]] bool has_room(bool is_guaranteed) const;
  /// Until the replica would begin that job, if it were sent now.
  [[nodiscard]] double wait_seconds(const job_demand& demand) const;
  /// The part of its slots that is taken. 0 if it has none.
  [[nodiscard]] double occupancy(bool is_guaranteed) const;

  [[nodiscard]] bool empty() const { return jobs_.empty(); }
  /// Of all ingresses.
  [[nodiscard]] std::uint64_t count(bool is_guaranteed = false) const;

private:
  struct totals {
    std::uint64_t jobs = 0;
    std::uint64_t size = 0;
    double seconds = 0;

    void add(const job_demand& demand);
    void remove(const job_demand& demand);
  };

  [[nodiscard]] const totals& rivals(bool is_guaranteed) const {
    return is_guaranteed ? guaranteed_ : own_;
  }

  std::uint64_t batch_size_ = 1;
  std::uint32_t slots_ = 0;
  std::optional<std::uint32_t> limit_;
  std::map<attempt_id, job_demand> jobs_;
  totals own_;
  totals guaranteed_;

  engine::replica_load reported_;
  std::uint64_t foreign_jobs_ = 0;
  /// Of its own, since `reported_` last changed.
  std::uint64_t most_jobs_ = 0;
};

} // namespace troupe::cluster
