#include "cluster/health/witness.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace troupe::cluster {
namespace {

/// In readings of the weights, which is what a step of one token costs. It is rough, and only has
/// to keep the speeds of like replicas under unlike loads within a small factor of each other.
double usual_work(const engine::step_size& size, const engine::replica_facts& facts) {
  constexpr double tokens_per_reading = 16;
  constexpr double context_of_equal_cost = 2048;
  const double products =
      size.tokens + (static_cast<double>(size.attended) / context_of_equal_cost);
  const double kv_bytes =
      static_cast<double>(size.context * facts.kv_block_bytes) / engine::block_tokens;
  return 1 + (products / tokens_per_reading) +
         (kv_bytes / static_cast<double>(std::max<std::uint64_t>(facts.weight_bytes, 1)));
}

} // namespace

witness::witness(const config::runtime_settings& runtime) {
  if (const std::optional<double> seconds = runtime.hang_timeout_seconds) {
    hang_timeout_ = std::chrono::round<duration>(std::chrono::duration<double>(*seconds));
  }
}

void witness::submitted(engine::sequence_id id, const engine::sequence_request& request) {
  progress_.open(id, request);
}

void witness::probed(engine::sequence_id id) {
  probes_.insert(id);
  progress_.open(
      id,
      {.prompt = {0}, .priority = std::numeric_limits<std::int32_t>::min(), .is_guaranteed = true});
}

void witness::reported(const engine::engine_report& report) {
  const std::optional<engine::step_timing>& step = report.step;
  // Transfers go on beside a step, so nothing else shows that it has ended.
  gathered_.has_engine_reported =
      gathered_.has_engine_reported || step.has_value() || report.was_interrupted;
  if (step && facts_) {
    times_.record(*step);
    // A batcher goes by length and kind, so the order of its answers shows nothing.
    if (!config::is_batched(facts_->runtime)) {
      progress_.step(report);
    }
  }
  // The time of a job depends on much that the node cannot see, so its speed is not compared.
  if (step && facts_ && facts_->runtime == config::runtime_kind::troupe) {
    time_prompt(*step);
    gathered_.work += usual_work(step->size, *facts_);
    gathered_.step_time += std::chrono::microseconds(step->microseconds);
  }
  for (const engine::sequence_update& update : report.updates) {
    if (update.end) {
      progress_.close(update.id);
      probes_.erase(update.id);
      // A refusal comes without a step, and shows nothing about the model.
      gathered_.has_finished_any = gathered_.has_finished_any || step.has_value();
    }
  }
}

duration witness::allowance_for(const engine::engine_pulse& pulse) const {
  if (hang_timeout_) {
    return *hang_timeout_;
  }
  const duration by_size = times_.allowance(pulse.step);
  if (!facts_ || !config::is_batched(facts_->runtime)) {
    return std::max<duration>(by_size, std::chrono::seconds(pulse.patience_seconds));
  }
  if (times_.longest() == duration::zero() && pulse.step.tokens > 0) {
    return first_batch_patience;
  }
  return std::max<duration>({batch_patience, by_size, 4 * times_.longest()});
}

void witness::time_prompt(const engine::step_timing& step) {
  constexpr int steps_averaged = 4;
  if (step.size.tokens >= engine::block_tokens) {
    const std::chrono::nanoseconds busy = std::chrono::microseconds(
        step.microseconds - std::min(step.microseconds, step.waiting_microseconds));
    const bool is_first = prompt_token_time_.count() == 0;
    prompt_token_time_ +=
        ((busy / step.size.tokens) - prompt_token_time_) / (is_first ? 1 : steps_averaged);
  }
}

bool witness::ask_for_pulse() {
  return is_working() && !std::exchange(awaits_pulse_, true);
}

void witness::felt(const engine::engine_pulse& pulse) {
  awaits_pulse_ = false;
  was_idle_ = pulse.is_idle && !pulse.is_held_up;
  gathered_.reading = {pulse, allowance_for(pulse), progress_.most_overdue(),
                       facts_ && facts_->runtime != config::runtime_kind::troupe};
}

worker_evidence witness::testify() {
  worker_evidence evidence = std::exchange(gathered_, {});
  evidence.is_working = is_working();
  evidence.is_silent = !std::exchange(has_spoken_, false) && awaits_pulse_;
  evidence.can_take_probe = facts_ && probes_.empty();
  evidence.probe_cost = times_.shortest() * (facts_ ? facts_->threads : 0);
  return evidence;
}

} // namespace troupe::cluster
