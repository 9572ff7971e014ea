#include "tools/sim/route/goodput.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cluster/cost/prices.hpp"

namespace troupe::tools::sim {
namespace {

constexpr double search_precision = 1.01;
/// The search strides away from its first guess by this factor, then by its square, up to 2.
constexpr double first_stride = 1.25;
constexpr double longest_stride = 2;
/// So far below its first guess requests hardly meet, and a lower rate would not help them.
constexpr double lowest_share_of_guess = 1.0 / 256;
constexpr double highest_rate = 1e6;

/// What the targets allow a request with an answer of mean length.
seconds allowance(const experiment& setup) {
  double output = 0;
  for (std::size_t number = 0; number < setup.traffic.size(); ++number) {
    output += setup.traffic.shape(number).output_tokens;
  }
  const auto& [first_token, gap] = setup.fleet.targets;
  return seconds(first_token + (gap * output / static_cast<double>(setup.traffic.size())));
}

/// The rate that would keep all replicas busy, with nothing cached.
double guess_rate(const experiment& setup) {
  const std::uint32_t context = setup.fleet.hardware.longest_request();
  cluster::token_work work;
  for (std::size_t number = 0; number < setup.traffic.size(); ++number) {
    const trace_request& shape = setup.traffic.shape(number);
    const std::uint32_t input = std::min(shape.input_tokens, context);
    work += cluster::prompt_work(input, 0);
    work += cluster::output_work(input, std::min(shape.output_tokens, context - input));
  }
  const double busy = cluster::seconds_on(setup.fleet.hardware.costs).of(work).total();
  return std::min(setup.fleet.replicas * static_cast<double>(setup.traffic.size()) / busy,
                  highest_rate);
}

replay_plan plan_rate(const experiment& setup, double rate, seconds hold) {
  const auto size = static_cast<double>(setup.traffic.size());
  const auto most = static_cast<double>(most_repeated_requests);
  const seconds pass(size / rate);
  const double passes = std::max(std::min(std::ceil(hold / pass), std::floor(most / size)), 1.0);
  return {.time_scale = pass / setup.traffic.period(),
          .judged = static_cast<std::uint64_t>(passes * size),
          .followers = static_cast<std::uint64_t>(std::min(rate * allowance(setup).count(), most)),
          .window = passes * pass};
}

} // namespace

// Overload by a share x delays the request at time t by x·t, which passes until that is the target.
seconds time_to_sustain(const experiment& setup) {
  return std::max(20 * seconds(setup.fleet.targets.first_token_seconds), 5 * allowance(setup));
}

trial play_once(const experiment& setup, double time_scale) {
  const replay_plan plan{.time_scale = time_scale, .judged = setup.traffic.size()};
  const seconds period = setup.traffic.period() * time_scale;
  return {static_cast<double>(plan.judged) / period.count(), plan, replay(setup, plan)};
}

trial sustain(const experiment& setup, double requests_per_second, seconds hold) {
  const replay_plan plan = plan_rate(setup, requests_per_second, hold);
  return {requests_per_second, plan, replay(setup, plan)};
}

goodput find_goodput(const experiment& setup, seconds hold,
                     const std::function<void(double)>& on_trial) {
  std::optional<trial> passed;
  std::optional<double> failed;
  const auto attempt = [&](double rate) {
    on_trial(rate);
    replay_plan plan = plan_rate(setup, rate, hold);
    plan.gives_up = true;
    if (score result = replay(setup, plan); result.has_failed()) {
      failed = rate;
    } else {
      passed = trial{rate, plan, std::move(result)};
    }
  };

  const double guess = guess_rate(setup);
  attempt(guess);
  for (double stride = first_stride; !passed || !failed;
       stride = std::min(stride * stride, longest_stride)) {
    if (passed && passed->requests_per_second >= highest_rate) {
      return {highest_rate, std::move(*passed)};
    }
    if (failed && *failed <= guess * lowest_share_of_guess) {
      return {0, sustain(setup, *failed, hold)};
    }
    attempt(passed ? std::min(passed->requests_per_second * stride, highest_rate)
                   : failed.value_or(guess) / stride);
  }
  while (*failed > passed->requests_per_second * search_precision) {
    attempt(std::sqrt(passed->requests_per_second * *failed));
  }
  return {passed->requests_per_second, std::move(*passed)};
}

} // namespace troupe::tools::sim
