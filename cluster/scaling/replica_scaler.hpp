#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "cluster/scaling/load_calendar.hpp"
#include "cluster/scaling/recent_high.hpp"
#include "cluster/scaling/recent_load.hpp"
#include "cluster/scaling/rise_margin.hpp"

namespace troupe::cluster {

inline constexpr double usual_calm_seconds = 300;
/// No replica is planned to be busier than this.
inline constexpr double planned_utilization = 0.85;

/// One second of demand.
struct demand_sample {
  /// The replicas that all that was asked would have kept busy, served or not.
  double load = 0;
  /// The seconds that one replica would need for what waits.
  double backlog_seconds = 0;
  bool is_active = false;
};

struct scale_terms {
  std::uint32_t least = 1;
  std::uint32_t most = 1;
  /// From wanting a replica until it is ready.
  double start_seconds = 0;
  /// For how long a replica is kept after it was last needed.
  double calm_seconds = usual_calm_seconds;
};

enum class scale_cause : std::uint8_t { range, wake, spike, load, forecast, calm, idle };

struct scale_decision {
  std::uint32_t from = 0;
  std::uint32_t to = 0;
  scale_cause cause = scale_cause::range;
  scale_inputs inputs;
};

/// Why, with the numbers.
std::string explain(const scale_decision& decision, const scale_terms& terms);

/// The horizontal axis: how many replicas one role of an endpoint should have.
///
/// Load is what clients ask, so it does not change when replicas start or end, and the count is of
/// replicas that are wanted, ready or not. Neither can make the scaler chase its own effects.
///
/// Every 5 s the count becomes enough for the highest load of the calm time with its margin, and
/// for the forecast. It then at most doubles. A spike is answered within the second.
class replica_scaler {
public:
  /// It keeps the `count` that it finds for one calm time.
  explicit replica_scaler(std::uint32_t count, load_record earlier = {});

  /// Call it once for each second.
  std::optional<scale_decision> step(const demand_sample& sample, const scale_terms& terms,
                                     std::int64_t unix_second);
  /// Call it at any time, for what cannot wait: a request for no replica, or a new range.
  std::optional<scale_decision> react(bool is_active, const scale_terms& terms);
  /// Another scaler has set this many, and they are kept for one calm time.
  void adopt(std::uint32_t count);

  [[nodiscard]] std::uint32_t count() const { return count_; }
  [[nodiscard]] const scale_inputs& inputs() const { return inputs_; }
  /// What the count is sized for.
  [[nodiscard]] double planned_load() const;
  /// The count that is expected in that many seconds, and no less than now.
  [[nodiscard]] std::uint32_t count_in(double seconds, const scale_terms& terms) const;
  [[nodiscard]] std::int64_t idle_seconds() const { return second_ - active_second_; }
  [[nodiscard]] const load_record& record() const { return calendar_.record(); }

private:
  [[nodiscard]] std::optional<scale_decision> meet_spike(double backlog_load,
                                                         const scale_terms& terms);
  [[nodiscard]] std::optional<scale_decision> decide(double backlog_load, const scale_terms& terms);
  [[nodiscard]] double forecast(double seconds) const;
  std::optional<scale_decision> change_to(double count, scale_cause cause, const scale_terms& terms,
                                          const scale_inputs& inputs);

  std::uint32_t count_;
  /// Since it was made. Windows go by this, which no change of the clock can upset.
  std::int64_t second_ = 0;
  std::int64_t active_second_ = 0;
  std::int64_t spike_until_ = std::numeric_limits<std::int32_t>::min();
  recent_load loads_;
  /// Over the calm time: loads that are likely to last, and counts that were needed outright.
  recent_high lasting_loads_;
  recent_high needs_;
  /// Counts that it did not choose. They put a fall off, but are no reason to rise again.
  recent_high adopted_;
  rise_margin margin_;
  load_calendar calendar_;
  scale_inputs inputs_;
};

} // namespace troupe::cluster
