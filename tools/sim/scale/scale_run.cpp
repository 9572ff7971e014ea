#include "tools/sim/scale/scale_run.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <random>

namespace troupe::tools::sim {
namespace {

constexpr double hour_seconds = 3600;
constexpr std::int64_t course_points = 1200;

/// The series as a load in replicas, for seconds that only go forward.
class load_reader {
public:
  load_reader(const rate_series& series, std::uint32_t peak_replicas)
      : series_(series),
        factor_(peak_replicas /
                std::ranges::max(series.windows, {}, &rate_series::entry::requests_per_second)
                    .requests_per_second) {}

  [[nodiscard]] std::int64_t length() const {
    return std::llround(std::ceil((series_.windows.back().start + series_.window).count()));
  }

  /// Windows shorter than a second are averaged.
  double at(std::int64_t second) {
    const seconds from(static_cast<double>(second));
    const seconds until = from + seconds(1);
    const std::vector<rate_series::entry>& windows = series_.windows;
    while (next_ < windows.size() && windows[next_].start + series_.window <= from) {
      ++next_;
    }
    double rate = 0;
    for (std::size_t index = next_; index < windows.size() && windows[index].start < until;
         ++index) {
      const auto& [start, requests_per_second] = windows[index];
      rate += requests_per_second *
              (std::min(start + series_.window, until) - std::max(start, from)).count();
    }
    return factor_ * rate;
  }

private:
  const rate_series& series_;
  double factor_;
  std::size_t next_ = 0;
};

class replica_pool {
public:
  explicit replica_pool(std::uint32_t ready) : ready_(ready) {}

  [[nodiscard]] std::uint32_t ready() const { return ready_; }
  [[nodiscard]] std::uint32_t size() const {
    return ready_ + static_cast<std::uint32_t>(ready_at_.size());
  }

  void advance_to(std::int64_t second) {
    for (; !ready_at_.empty() && ready_at_.front() <= second; ready_at_.pop_front()) {
      ++ready_;
    }
  }

  /// Those that are still starting end first.
  void resize(std::uint32_t wanted, std::int64_t ready_at) {
    ready_ = std::min(ready_, wanted);
    ready_at_.resize(wanted - ready_, ready_at);
  }

private:
  std::uint32_t ready_;
  std::deque<std::int64_t> ready_at_;
};

double whole_replicas(double load) {
  constexpr double tolerance = 1e-9;
  return std::max(std::ceil(load - tolerance), 0.0);
}

} // namespace

scale_outcome run_scaling(const rate_series& series, const scale_setting& setting,
                          scale_policy_maker* make_policy, std::uint32_t seed) {
  constexpr double slots = scale_setting::slots;
  const auto within_bounds = [&](double count) {
    return static_cast<std::uint32_t>(
        std::clamp<double>(count, setting.least_replicas, setting.most_replicas()));
  };
  load_reader loads(series, setting.peak_replicas);
  const std::int64_t length = loads.length();
  const std::int64_t point_seconds = (length + course_points - 1) / course_points;
  // All begin as if they had been running, with what the peers would choose.
  replica_pool pool(make_policy == make_static
                        ? setting.peak_replicas
                        : within_bounds(whole_replicas(loads.at(0) / setting.peer_utilization)));
  const std::unique_ptr<scale_policy> policy = make_policy(setting, pool.size());
  std::mt19937_64 random(seed);
  scale_outcome outcome{.hours = static_cast<double>(length) / hour_seconds};
  outcome.static_peak_replica_hours = outcome.hours * setting.peak_replicas;
  outcome.course.resize(static_cast<std::size_t>((length + point_seconds - 1) / point_seconds));
  double waiting = 0;
  for (std::int64_t second = 0; second < length; ++second) {
    pool.advance_to(second);
    const double load = loads.at(second);
    const std::uint64_t count =
        load > 0 ? std::poisson_distribution<std::uint64_t>(load * slots)(random) : 0;
    const auto arrived = static_cast<double>(count);
    const double capacity = pool.ready() * slots;
    const double served = std::min(waiting + arrived, capacity);
    waiting += arrived - served;
    const double too_many = std::max(waiting - (capacity * (setting.deadline_seconds - 1)), 0.0);
    waiting -= too_many;

    outcome.requests += count;
    outcome.missed += too_many;
    outcome.replica_hours += pool.size() / hour_seconds;
    outcome.oracle_replica_hours += whole_replicas(load) / hour_seconds;
    const std::int64_t part = second / point_seconds;
    const auto part_seconds =
        static_cast<double>(std::min(point_seconds, length - (part * point_seconds)));
    scale_outcome::point& point = outcome.course[static_cast<std::size_t>(part)];
    point.demand += load / part_seconds;
    point.replicas += pool.size() / part_seconds;
    point.missed += too_many / slots / part_seconds;

    // With no replica ready they are all misses, but a policy has to see them to wake.
    const double shown = pool.ready() == 0 ? too_many : waiting;
    const std::uint32_t wanted =
        within_bounds(policy->decide({second, arrived, served, shown, pool.ready(), pool.size()}));
    outcome.replicas_started += wanted - std::min(wanted, pool.size());
    outcome.most_replicas = std::max(outcome.most_replicas, wanted);
    pool.resize(wanted, second + 1 + setting.start_seconds);
  }
  return outcome;
}

} // namespace troupe::tools::sim
