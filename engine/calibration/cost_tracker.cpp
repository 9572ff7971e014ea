#include "engine/calibration/cost_tracker.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "engine/batching/step_size.hpp"

namespace troupe::engine {

cost_tracker::cost_tracker(const benchmark_room& room)
    : shapes_(benchmark_shapes(room)), baseline_(usual_proportions(room.step_tokens)) {}

void cost_tracker::start_from(const step_costs& measured) {
  baseline_ = measured;
  is_measured_ = true;
  costs_ = measured;
}

void cost_tracker::record(const step_size& size, double seconds) {
  // The first costs set prices, so they wait for more steps, and give the benchmark its chance.
  constexpr double seconds_to_first_fit = 5;
  constexpr double seconds_between_fits = 1;
  // A step that took longer than this many times the prediction was most likely held up.
  constexpr double most_surprise = 3;
  if (seconds <= 0) {
    return;
  }
  if (is_measured_ && costs_) {
    seconds = std::min(seconds, most_surprise * costs_->seconds(size));
  }
  const auto magnitude = [](std::uint64_t count) { return std::bit_floor(count); };
  kind& like =
      kinds_[{magnitude(size.tokens), magnitude(size.readouts / 4), magnitude(size.context / 512)}];
  like.steps += 1;
  like.seconds += seconds;
  std::ranges::transform(like.terms, terms_of(size), like.terms.begin(), std::plus{});

  seconds_since_fit_ += seconds;
  if (seconds_since_fit_ >= (costs_ ? seconds_between_fits : seconds_to_first_fit)) {
    costs_ = fit();
    forget(std::exchange(seconds_since_fit_, 0));
  }
}

std::optional<step_costs> cost_tracker::take_change() {
  constexpr double least_change = 0.05;
  if (costs_ == told_) {
    return std::nullopt;
  }
  const auto has_changed = [&](const step_shape& shape) {
    const step_size size = shape.size();
    return !told_ || !costs_ ||
           std::abs((costs_->seconds(size) / told_->seconds(size)) - 1) >= least_change;
  };
  if (std::ranges::none_of(shapes_, has_changed)) {
    return std::nullopt;
  }
  told_ = costs_;
  return told_;
}

void cost_tracker::forget(double busy_seconds) {
  constexpr double half_life_seconds = 30;
  constexpr double fewest_steps = 0.01;
  // A kind that was common must still follow a change once it is rare.
  constexpr double most_steps = 200;
  const double fading = std::exp2(-busy_seconds / half_life_seconds);
  for (auto& [magnitudes, each] : kinds_) {
    const double kept = std::min(fading, most_steps / each.steps);
    each.steps *= kept;
    each.seconds *= kept;
    for (double& term : each.terms) {
      term *= kept;
    }
  }
  std::erase_if(kinds_, [&](const auto& entry) { return entry.second.steps < fewest_steps; });
}

step_costs cost_tracker::fit() const {
  constexpr double steps_to_trust = 4;
  // In kinds of live steps.
  const double weight_of_baseline = is_measured_ ? 0.25 : 0.05;

  cost_fit equations;
  // A benchmark has its say in the pace, as one kind that keeps it at 1.
  double weights = is_measured_ ? 1 : 0;
  double log_pace = 0;
  for (const auto& [magnitudes, each] : kinds_) {
    const double weight = std::min(each.steps / steps_to_trust, 1.0);
    // Relative errors are the same for sums as for means.
    equations.add(each.terms, each.seconds, weight);
    log_pace += weight * std::log(each.seconds / seconds_of(each.terms, baseline_));
    weights += weight;
  }
  const double pace = std::exp(log_pace / weights);
  for (const step_shape& shape : shapes_) {
    const step_size size = shape.size();
    equations.add(terms_of(size), pace * baseline_.seconds(size),
                  weight_of_baseline / static_cast<double>(shapes_.size()));
  }
  return equations.solve(baseline_.step_tokens);
}

} // namespace troupe::engine
