#include "cluster/scaling/concurrency_learner.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <fmt/core.h>

#include "cluster/cost/seconds.hpp"

namespace troupe::cluster {
namespace {

constexpr double sample_seconds = 0.9;
constexpr double learning_step_seconds = 2.7;
/// Of the time within which an answer is due. The rest is for its wait at the router.
constexpr double replica_time_share = 0.5;
/// With this share of its target in use, a replica shows what that target does.
constexpr double full_share = 0.75;
/// A concurrency counts as another level when it is this many times as high.
constexpr double next_level = 1.2;

std::string at_point(const curve_point& point) {
  return fmt::format("{:.1f} jobs at once make {:.4g} a second, in {:.3g} s each",
                     point.concurrency, point.throughput, point.latency_seconds());
}

} // namespace

void concurrency_learner::stretch::add(const stretch& more) {
  jobs.seconds += more.jobs.seconds;
  jobs.job_seconds += more.jobs.job_seconds;
  jobs.idle_seconds += more.jobs.idle_seconds;
  jobs.finished += more.jobs.finished;
  throttled_seconds += more.throttled_seconds;
  blocked_seconds += more.blocked_seconds;
  memory_share = std::max(memory_share, more.memory_share);
}

curve_point concurrency_learner::stretch::point() const {
  return {jobs.job_seconds / jobs.seconds, static_cast<double>(jobs.finished) / jobs.seconds};
}

// Jobs that end together make a short stretch look faster or slower than it is.
bool concurrency_learner::stretch::is_telling(double least_seconds) const {
  constexpr std::uint64_t least_jobs = 10;
  constexpr double least_turns = 4;
  return jobs.seconds >= least_seconds && jobs.finished >= least_jobs &&
         jobs.seconds >= least_turns * point().latency_seconds();
}

std::optional<std::string> concurrency_learner::observe(const worker_work_measured& news,
                                                        const learning_terms& terms,
                                                        time_point now) {
  const process_vitals before = std::exchange(vitals_, news.vitals).value_or(news.vitals);
  const double seconds = news.jobs.seconds;
  const double cpus = in_seconds(news.vitals.cpu_time - before.cpu_time) / std::max(seconds, 0.1);
  cpus_ = news.jobs.job_seconds > 0 ? std::lerp(cpus_, std::max(cpus, 0.0), 0.5) : 0;
  if (news.jobs.generates || terms.stated || news.jobs.job_seconds == 0) {
    return std::nullopt;
  }
  const process_vitals& vitals = news.vitals;
  // An outside engine takes nearly all of a GPU's memory at its start, whatever its load.
  sample_.add({news.jobs, in_seconds(vitals.throttled_time - before.throttled_time),
               vitals.blocked_threads > 0 || vitals.is_gpu_saturated ? seconds : 0,
               std::max(vitals.memory_share, terms.slots == 0 ? vitals.gpu_memory_share : 0)});
  if (!sample_.is_telling(sample_seconds)) {
    return std::nullopt;
  }
  const stretch sample = std::exchange(sample_, {});
  // A batcher that has time to spare shows only what its clients ask, which would pass for a knee.
  constexpr double most_idle_share = 0.02;
  const bool is_free = terms.slots == 0 && !is_held_back_;
  // While jobs pile up fewer end than run, which would pass for the throughput of a lower level.
  constexpr double steady_rise = 1.5;
  const double jobs = sample.point().concurrency;
  const bool is_filling = jobs > (steady_rise * std::exchange(last_concurrency_, jobs)) + 1;
  if (std::exchange(is_settling_, false) || is_filling ||
      (is_free && sample.jobs.idle_seconds > most_idle_share * sample.jobs.seconds)) {
    return std::nullopt;
  }
  curve_.add(sample.point(), now);
  step_.add(sample);
  if (!step_.is_telling(learning_step_seconds)) {
    return std::nullopt;
  }
  const std::uint32_t old = target_.value_or(terms.slots);
  const double in_use = old > 0 ? old : step_.point().concurrency;
  std::optional<proposal> next = relieve(terms, in_use);
  next = next ? next : explore(terms, in_use);
  step_ = {};
  if (!next) {
    return std::nullopt;
  }
  const double ceiling = terms.slots > 0 ? terms.slots : std::numeric_limits<std::int32_t>::max();
  target_ = static_cast<std::uint32_t>(
      std::clamp(std::ceil(std::max(next->target, in_use / 2)), 1.0, ceiling));
  is_held_back_ = next->is_forced || (is_held_back_ && *target_ > old);
  is_settling_ = *target_ != old && concurrency(terms).is_limit;
  return *target_ == old ? std::nullopt : std::optional(std::move(next->reason));
}

replica_concurrency concurrency_learner::concurrency(const learning_terms& terms) const {
  const std::uint32_t target = terms.stated.value_or(target_.value_or(terms.slots));
  return {.target = target,
          .is_limit = terms.stated || is_held_back_ || target < terms.slots,
          .cpus = std::round(cpus_ * 100) / 100};
}

// Fewer jobs help only a replica that has several.
std::optional<concurrency_learner::proposal> concurrency_learner::relieve(
    const learning_terms& terms, double target) const {
  constexpr double most_memory_share = 0.9;
  constexpr double most_throttled_share = 0.25;
  const curve_point now = step_.point();
  const double allowed = replica_time_share * terms.due_seconds;
  const bool has_slowed = now.latency_seconds() > 2 * curve_.least_latency_seconds();
  std::string reason;
  if (step_.memory_share > most_memory_share) {
    reason = fmt::format("it has taken {:.0f}% of its memory", 100 * step_.memory_share);
  } else if (now.latency_seconds() > allowed && has_slowed) {
    reason =
        fmt::format("{}, and answers are due within {:.3g} s", at_point(now), terms.due_seconds);
  } else if (step_.throttled_seconds > most_throttled_share * step_.jobs.seconds && has_slowed) {
    reason = fmt::format("it has been throttled for {:.1f} of {:.1f} s", step_.throttled_seconds,
                         step_.jobs.seconds);
  }
  if (reason.empty() || now.concurrency <= 1) {
    return std::nullopt;
  }
  return proposal{std::min(target, now.concurrency) / 2, reason, true};
}

std::optional<concurrency_learner::proposal> concurrency_learner::explore(
    const learning_terms& terms, double target) const {
  constexpr double rise = 1.25;
  constexpr double calm_memory_share = 0.8;
  const double allowed =
      std::max(replica_time_share * terms.due_seconds, 2 * curve_.least_latency_seconds());
  const std::optional<curve_point> knee = curve_.knee(allowed);
  if (!knee) {
    return std::nullopt;
  }
  const curve_point now = step_.point();
  const bool is_known = terms.slots > 0 || target_;
  const bool is_full = now.concurrency >= full_share * target;
  const bool knows_above =
      curve_.knows(next_level * knee->concurrency, std::numeric_limits<double>::infinity());
  // If jobs take no longer at the knee than anywhere else, fewer of them could only be slower.
  const bool may_be_lower = knee->concurrency > next_level &&
                            !curve_.knows(knee->concurrency / 3, knee->concurrency / next_level) &&
                            (!curve_.knows(0, knee->concurrency / next_level) ||
                             knee->latency_seconds() > next_level * curve_.least_latency_seconds());
  if (terms.slots > 0 && is_full && may_be_lower && target <= 2 * knee->concurrency) {
    return proposal{knee->concurrency / 2, at_point(*knee) + ", and fewer may make as many"};
  }
  const bool may_rise =
      step_.memory_share < calm_memory_share && step_.blocked_seconds < step_.jobs.seconds / 2;
  if (knee->concurrency > target ? may_rise && is_known : knows_above) {
    return proposal{std::min(knee->concurrency, 2 * target),
                    at_point(*knee) + ", and no other number has done better"};
  }
  if (is_full && may_rise && is_known && !knows_above) {
    return proposal{std::max(rise * target, target + 1),
                    at_point(now) + ", and more may make more"};
  }
  return std::nullopt;
}

} // namespace troupe::cluster
