#include "cluster/health/hang_judge.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/core.h>

#include "cluster/cost/seconds.hpp"

namespace troupe::cluster {
namespace {

duration usable_part(duration passed, duration cpu_time, const process_vitals& vitals) {
  if (vitals.is_stopped) {
    return {};
  }
  if (vitals.active_threads == 0) {
    return passed;
  }
  return std::clamp<duration>(cpu_time / vitals.active_threads, passed / 10, passed);
}

/// Twice what recomputing all its tokens takes, and some more for messages that are under way.
std::uint64_t steps_to_catch_up(std::uint64_t tokens, const engine::engine_pulse& pulse) {
  return 8 + (2 * tokens / std::max(pulse.prompt_tokens_per_step, 1U));
}

} // namespace

std::optional<hang_verdict> hang_judge::examine(const worker_evidence& evidence,
                                                const process_vitals& vitals, time_point now) {
  // After a pause of the node's own, the worker's answers may still be on their way.
  const duration passed =
      std::min<duration>(now - std::exchange(last_examined_, now), 2 * examination_interval);
  const duration cpu_time = vitals.cpu_time - std::exchange(last_cpu_time_, vitals.cpu_time);
  const duration usable = usable_part(passed, cpu_time, vitals);

  // Each check keeps a clock, so all of them run.
  std::array verdicts{check_process(vitals.is_stopped, passed),
                      check_actor(evidence.is_silent, usable, cpu_time),
                      check_engine(evidence, usable), check_sequence(evidence, usable)};
  for (std::optional<hang_verdict>& verdict : verdicts) {
    if (verdict) {
      standing_ = standing_ ? *standing_ + passed : duration::zero();
      verdict->standing = *standing_;
      return std::move(verdict);
    }
  }
  // A pulse that is late acquits nobody.
  if (evidence.reading || !evidence.is_working) {
    standing_.reset();
  }
  return std::nullopt;
}

std::optional<hang_verdict> hang_judge::check_process(bool is_stopped, duration passed) {
  stopped_for_ = is_stopped ? stopped_for_ + passed : duration::zero();
  if (stopped_for_ < longest_stop) {
    return std::nullopt;
  }
  return hang_verdict{end_cause::frozen,
                      fmt::format("its worker was suspended for {:.1f} s, and the limit is {} s",
                                  in_seconds(stopped_for_), longest_stop.count())};
}

std::optional<hang_verdict> hang_judge::check_actor(bool is_silent, duration usable,
                                                    duration cpu_time) {
  silent_for_ = is_silent ? silent_for_ + usable : duration::zero();
  cpu_time_while_silent_ = is_silent ? cpu_time_while_silent_ + cpu_time : duration::zero();
  if (silent_for_ < least_patience) {
    return std::nullopt;
  }
  // A frozen control group does not show as stopped, but uses no CPU either.
  const bool has_run = cpu_time_while_silent_ > silent_for_ / 10;
  return hang_verdict{
      has_run ? end_cause::hung : end_cause::frozen,
      fmt::format("its worker did not answer for {:.1f} s, in which it used {:.1f} s of CPU, and "
                  "the limit is {} s",
                  in_seconds(silent_for_), in_seconds(cpu_time_while_silent_),
                  least_patience.count())};
}

std::optional<hang_verdict> hang_judge::check_engine(const worker_evidence& evidence,
                                                     duration usable) {
  const std::optional<pulse_reading>& reading = evidence.reading;
  if (evidence.has_engine_reported || (reading && reading->pulse.is_idle)) {
    stepping_for_ = {};
    return std::nullopt;
  }
  if (!reading) {
    return std::nullopt;
  }
  stepping_for_ += usable;
  const duration deadline = std::max<duration>(least_patience, reading->step_allowance);
  if (stepping_for_ < deadline) {
    return std::nullopt;
  }
  if (reading->takes_jobs) {
    return hang_verdict{
        end_cause::hung,
        fmt::format("its model gave no answer for {:.1f} s, and its deadline was {:.1f} s; if it "
                    "can rightly take longer, set hang_timeout",
                    in_seconds(stepping_for_), in_seconds(deadline))};
  }
  return hang_verdict{
      end_cause::hung,
      fmt::format("its engine was stuck for {:.1f} s in a step of {} tokens, whose deadline was "
                  "{:.1f} s",
                  in_seconds(stepping_for_), reading->pulse.step.tokens, in_seconds(deadline))};
}

std::optional<hang_verdict> hang_judge::check_sequence(const worker_evidence& evidence,
                                                       duration usable) {
  if (!evidence.reading) {
    return std::nullopt;
  }
  const engine::engine_pulse& pulse = evidence.reading->pulse;
  const std::optional<sequence_standing>& latest = evidence.reading->most_overdue;
  if (!latest) {
    watched_.reset();
    return std::nullopt;
  }
  if (!watched_ || watched_->first.id != latest->id || watched_->first.tokens != latest->tokens) {
    watched_ = {*latest};
    return std::nullopt;
  }
  const bool is_idle = pulse.is_idle && !pulse.is_held_up;
  watched_->waited += pulse.is_idle && pulse.is_held_up ? duration::zero() : usable;
  const std::uint64_t missed = latest->missed_steps - watched_->first.missed_steps;
  const std::uint64_t allowed = steps_to_catch_up(latest->tokens, pulse);
  if (watched_->waited < least_patience || (!is_idle && missed <= allowed)) {
    return std::nullopt;
  }
  const std::string meanwhile =
      is_idle ? "its engine was idle"
              : fmt::format("{} steps passed it over, and the limit is {}", missed, allowed);
  return hang_verdict{end_cause::hung,
                      fmt::format("a sequence of {} tokens was stuck for {:.1f} s while {}",
                                  latest->tokens, in_seconds(watched_->waited), meanwhile)};
}

} // namespace troupe::cluster
