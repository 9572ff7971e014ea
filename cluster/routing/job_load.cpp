#include "cluster/routing/job_load.hpp"

#include <algorithm>

namespace troupe::cluster {
namespace {

/// One that runs, and twice that waiting, so that a worker can try a larger size.
constexpr std::uint64_t batches_ahead = 3;
/// Longer than an answer takes to reach the router, and the next job the worker.
constexpr double round_trip_seconds = 0.02;
/// However large they are, the next job is there when one ends.
constexpr std::uint64_t least_jobs_ahead = 2;
constexpr std::uint32_t slots_per_spare_job = 8;

} // namespace

void job_load::totals::add(const job_demand& demand) {
  ++jobs;
  size += demand.size;
  seconds += demand.seconds;
}

void job_load::totals::remove(const job_demand& demand) {
  size -= demand.size;
  seconds = --jobs == 0 ? 0 : seconds - demand.seconds;
}

// The report was taken at some moment since the last one, when we may have had more there than now.
void job_load::follow(const engine::step_costs& costs, std::uint32_t slots,
                      const engine::replica_load& reported) {
  batch_size_ = costs.step_tokens;
  slots_ = slots;
  if (reported != reported_) {
    reported_ = reported;
    const std::uint64_t total = std::uint64_t{reported.running} + reported.waiting;
    foreign_jobs_ = total - std::min(total, most_jobs_);
    most_jobs_ = own_.jobs;
  }
}

void job_load::add(attempt_id attempt, const job_demand& demand) {
  jobs_.emplace(attempt, demand);
  own_.add(demand);
  if (demand.is_guaranteed) {
    guaranteed_.add(demand);
  }
  most_jobs_ = std::max(most_jobs_, own_.jobs);
}

void job_load::remove(attempt_id attempt) {
  const job_demand demand = jobs_.extract(attempt).mapped();
  own_.remove(demand);
  if (demand.is_guaranteed) {
    guaranteed_.remove(demand);
  }
}

bool job_load::has_room(bool is_guaranteed) const {
  const totals& ahead = rivals(is_guaranteed);
  // A router always has room for one job, or it would never hear that the others' have ended.
  if (limit_ && ahead.jobs > 0 && count(is_guaranteed) >= *limit_) {
    return false;
  }
  if (slots_ > 0) {
    return ahead.jobs <= slots_ + (slots_ / slots_per_spare_job);
  }
  return ahead.jobs < least_jobs_ahead || ahead.size < batches_ahead * batch_size_ ||
         ahead.seconds < round_trip_seconds;
}

// Other ingresses' jobs are taken to be like our own, and each slot to free up in its turn.
double job_load::wait_seconds(const job_demand& demand) const {
  const totals& ahead = rivals(demand.is_guaranteed);
  const double each =
      ahead.jobs > 0 ? ahead.seconds / static_cast<double>(ahead.jobs) : demand.seconds;
  const std::uint64_t jobs = count(demand.is_guaranteed);
  const std::uint64_t beside = slots_ > 0 ? std::min(slots_, limit_.value_or(slots_)) - 1 : 0;
  return each * static_cast<double>(jobs - std::min(jobs, beside));
}

double job_load::occupancy(bool is_guaranteed) const {
  return slots_ == 0 ? 0 : std::min(static_cast<double>(count(is_guaranteed)) / slots_, 1.0);
}

std::uint64_t job_load::count(bool is_guaranteed) const {
  return is_guaranteed ? guaranteed_.jobs : own_.jobs + foreign_jobs_;
}

} // namespace troupe::cluster
