#include "cluster/scaling/replica_scaler.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "config/values.hpp"

namespace troupe::cluster {
namespace {

constexpr double decision_seconds = 5;
constexpr double load_window_seconds = 20;
constexpr std::size_t spike_window_seconds = 2;
/// New replicas are not asked to work a backlog off faster than this.
constexpr double least_backlog_seconds = 3;
/// What any request counts for at least, so that the calendar knows when an endpoint is in use.
constexpr double trace_of_load = 0.001;

/// Sums of fractions may come out a little too high.
double replicas_for(double load) {
  constexpr double tolerance = 1e-6;
  return std::max(std::ceil(load - tolerance), 0.0);
}

std::uint32_t within_range(double count, const scale_terms& terms) {
  return static_cast<std::uint32_t>(
      std::clamp<double>(count, terms.least, std::max(terms.least, terms.most)));
}

} // namespace

std::string explain(const scale_decision& decision, const scale_terms& terms) {
  const auto& [load, usual_load, spare, forecast] = decision.inputs;
  const std::string calm = config::format_seconds(terms.calm_seconds);
  std::string loads = fmt::format(
      "its load would keep {:.2f} replicas busy ({:.2f} over five minutes), and {:.2f} are kept "
      "spare",
      load, usual_load, spare);
  switch (decision.cause) {
    case scale_cause::range:
      return fmt::format("it must have from {} to {}", terms.least, terms.most);
    case scale_cause::wake:
      return "a request has come";
    case scale_cause::spike:
      return fmt::format(
          "a spike of the last {} s would keep {:.2f} replicas busy, counting what waits or was "
          "refused",
          spike_window_seconds, load);
    case scale_cause::load:
      return loads;
    case scale_cause::forecast:
      return fmt::format("a load of {:.2f} replicas is forecast in {:.0f} s, and it is {:.2f} now",
                         forecast, terms.start_seconds, load);
    case scale_cause::calm:
      return fmt::format("it has needed no more for {}; {}", calm, loads);
    case scale_cause::idle:
      break;
  }
  return fmt::format("it has had no request for {}, and none is forecast", calm);
}

replica_scaler::replica_scaler(std::uint32_t count, load_record earlier)
    : count_(count), calendar_(std::move(earlier)) {
  adopted_.add(count, second_);
}

std::optional<scale_decision> replica_scaler::step(const demand_sample& sample,
                                                   const scale_terms& terms,
                                                   std::int64_t unix_second) {
  ++second_;
  const double load = std::max(sample.load, sample.is_active ? trace_of_load : 0);
  loads_.add(load);
  calendar_.observe(load, unix_second);
  const double backlog_load =
      sample.backlog_seconds / std::max(terms.start_seconds, least_backlog_seconds);
  if (auto decision = react(sample.is_active, terms)) {
    return decision;
  }
  if (auto decision = meet_spike(backlog_load, terms)) {
    return decision;
  }
  const auto interval = static_cast<std::int64_t>(std::min(decision_seconds, terms.calm_seconds));
  return second_ % interval == 0 ? decide(backlog_load, terms) : std::nullopt;
}

std::optional<scale_decision> replica_scaler::react(bool is_active, const scale_terms& terms) {
  if (is_active) {
    active_second_ = second_;
    needs_.add(1, second_);
  }
  const bool wakes = is_active && count_ == 0;
  return change_to(wakes ? 1 : count_, wakes ? scale_cause::wake : scale_cause::range, terms,
                   inputs_);
}

void replica_scaler::adopt(std::uint32_t count) {
  if (std::exchange(count_, count) < count) {
    adopted_.add(count, second_);
  }
}

double replica_scaler::planned_load() const {
  return std::max({lasting_loads_.value(), inputs_.forecast, loads_.mean(spike_window_seconds)});
}

std::uint32_t replica_scaler::count_in(double seconds, const scale_terms& terms) const {
  return std::max(count_, within_range(replicas_for(forecast(seconds)), terms));
}

// The replica on top keeps a few requests at once from passing for a spike of a small endpoint.
// A spike's first second shows only part of it, so it is followed until it fills the window. After
// that, any overload still counts as the spike's until the slower rule has seen all of it.
std::optional<scale_decision> replica_scaler::meet_spike(double backlog_load,
                                                         const scale_terms& terms) {
  constexpr double least_factor = 1.5;
  constexpr double most_factor = 10;
  scale_inputs inputs = inputs_;
  inputs.load = loads_.mean(spike_window_seconds) + backlog_load;
  if (inputs.load > (least_factor * count_) + 1) {
    spike_until_ = second_ + static_cast<std::int64_t>(spike_window_seconds);
  }
  const auto seconds_after = static_cast<double>(second_ - spike_until_);
  const bool is_short = seconds_after > 0 ? inputs.load - backlog_load > count_
                                          : inputs.load > planned_utilization * count_;
  if (seconds_after > load_window_seconds || !is_short) {
    return std::nullopt;
  }
  const double need = std::min(inputs.load / planned_utilization, most_factor * (count_ + 1));
  needs_.add(need, second_);
  return change_to(replicas_for(need), scale_cause::spike, terms, inputs);
}

std::optional<scale_decision> replica_scaler::decide(double backlog_load,
                                                     const scale_terms& terms) {
  const double window = std::min(load_window_seconds, terms.calm_seconds);
  const double load = loads_.mean(static_cast<std::size_t>(window));
  const double usual = loads_.mean(recent_load::kept_seconds);
  // A rise may be noise. It is met at once, but only half of it gets a margin on top.
  lasting_loads_.add(std::min(load, (load + usual) / 2), second_);
  needs_.add(load + backlog_load, second_);
  const std::int64_t forgotten = second_ - std::llround(terms.calm_seconds);
  lasting_loads_.forget_until(forgotten);
  needs_.forget_until(forgotten);
  adopted_.forget_until(forgotten);

  const double lasting = lasting_loads_.value();
  margin_.observe(load, second_);
  margin_.plan(lasting, second_ + std::llround(terms.start_seconds + window));
  const double spare =
      std::clamp(margin_.for_load(lasting), (lasting / planned_utilization) - lasting, lasting);
  inputs_ = {load + backlog_load, usual, spare, forecast(terms.start_seconds)};

  const double kept = std::min<double>(adopted_.value(), count_);
  const double needed = replicas_for(std::max({lasting + spare, needs_.value(), kept}));
  const double wanted = std::max(needed, replicas_for(inputs_.forecast));
  if (wanted < count_) {
    return change_to(wanted, wanted == 0 ? scale_cause::idle : scale_cause::calm, terms, inputs_);
  }
  if (wanted > needed) {
    return change_to(wanted, scale_cause::forecast, terms, inputs_);
  }
  constexpr double least_step = 4;
  return change_to(std::min(wanted, std::max(2.0 * count_, count_ + least_step)), scale_cause::load,
                   terms, inputs_);
}

// The calendar has peaks, which need no margin of their own.
double replica_scaler::forecast(double seconds) const {
  return std::max(calendar_.forecast(seconds + decision_seconds),
                  loads_.trend(seconds) / planned_utilization);
}

std::optional<scale_decision> replica_scaler::change_to(double count, scale_cause cause,
                                                        const scale_terms& terms,
                                                        const scale_inputs& inputs) {
  const std::uint32_t from = std::exchange(count_, within_range(count, terms));
  return from == count_ ? std::nullopt : std::optional(scale_decision{from, count_, cause, inputs});
}

} // namespace troupe::cluster
