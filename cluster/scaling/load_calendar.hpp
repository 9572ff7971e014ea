#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "cluster/types/scaling.hpp"

namespace troupe::cluster {

/// Forecasts a load from the same ten minutes of earlier days and weeks.
///
/// Each of the two shapes promises the lower of the last two times, or the one that it has seen.
/// One that has just promised too much is dropped until it is right again.
class load_calendar {
public:
  static constexpr std::int64_t slot_seconds = 600;

  explicit load_calendar(load_record earlier = {}) : record_(std::move(earlier)) {}

  /// Call it each second. A slot's peak is the highest mean of its five parts.
  void observe(double load, std::int64_t unix_second);

  /// The highest that is expected from now until that many seconds ahead.
  [[nodiscard]] double forecast(double seconds) const;

  [[nodiscard]] const load_record& record() const { return record_; }

private:
  struct shape {
    std::int64_t period_slots = 0;
    bool is_trusted = true;
  };

  static constexpr std::int64_t day_slots = std::int64_t{24} * 3600 / slot_seconds;
  static constexpr std::int64_t week_slots = 7 * day_slots;

  /// Negative if it is not known.
  [[nodiscard]] double peak_of(std::int64_t slot) const;
  [[nodiscard]] double promise(const shape& by, std::int64_t slot) const;
  void open_slot(std::int64_t slot);

  load_record record_;
  std::array<shape, 2> shapes_{{{day_slots}, {week_slots}}};
  std::int64_t now_ = 0;
  /// What the part so far adds to its mean.
  double part_load_ = 0;
};

} // namespace troupe::cluster
