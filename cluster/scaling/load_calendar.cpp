#include "cluster/scaling/load_calendar.hpp"

#include <algorithm>
#include <cmath>

namespace troupe::cluster {
namespace {

constexpr float unwatched = -1;

bool has_come_true(double promised, double peak) {
  constexpr double least_share = 0.75;
  return peak >= least_share * promised;
}

} // namespace

void load_calendar::observe(double load, std::int64_t unix_second) {
  constexpr std::int64_t part_seconds = slot_seconds / 5;
  const bool is_same_part =
      std::exchange(now_, unix_second) / part_seconds == unix_second / part_seconds;
  part_load_ = (is_same_part ? part_load_ : 0) + (load / part_seconds);
  const std::int64_t slot = unix_second / slot_seconds;
  if (slot != record_.last_slot || record_.peaks.empty()) {
    open_slot(slot);
  }
  record_.peaks.back() = std::max(record_.peaks.back(), static_cast<float>(part_load_));
  for (shape& each : shapes_) {
    const double promised = promise(each, slot);
    each.is_trusted = each.is_trusted || (promised > 0 && has_come_true(promised, peak_of(slot)));
  }
}

double load_calendar::forecast(double seconds) const {
  const std::int64_t last = (now_ + std::llround(seconds)) / slot_seconds;
  double highest = 0;
  for (const shape& each : shapes_) {
    for (std::int64_t slot = now_ / slot_seconds; each.is_trusted && slot <= last; ++slot) {
      highest = std::max(highest, promise(each, slot));
    }
  }
  return highest;
}

double load_calendar::peak_of(std::int64_t slot) const {
  const std::int64_t index = std::ssize(record_.peaks) - 1 - (record_.last_slot - slot);
  const bool is_kept = index >= 0 && index < std::ssize(record_.peaks);
  return is_kept ? record_.peaks[static_cast<std::size_t>(index)] : unwatched;
}

double load_calendar::promise(const shape& by, std::int64_t slot) const {
  const double last = peak_of(slot - by.period_slots);
  const double before = peak_of(slot - (2 * by.period_slots));
  return std::max(last < 0 || before < 0 ? std::max(last, before) : std::min(last, before), 0.0);
}

void load_calendar::open_slot(std::int64_t slot) {
  constexpr std::int64_t kept_slots = (2 * week_slots) + 1;
  if (const std::int64_t ended = record_.last_slot; slot == ended + 1 && peak_of(ended) >= 0) {
    for (shape& each : shapes_) {
      each.is_trusted = has_come_true(promise(each, ended), peak_of(ended));
    }
  }
  // A clock that is set back takes the slots after it away.
  std::vector<float>& peaks = record_.peaks;
  const std::int64_t step = std::min(slot - record_.last_slot, kept_slots);
  const std::int64_t size = peaks.empty() ? 1 : std::max<std::int64_t>(std::ssize(peaks) + step, 1);
  peaks.resize(static_cast<std::size_t>(size), unwatched);
  peaks.erase(peaks.begin(), peaks.end() - std::min(size, kept_slots));
  peaks.back() = unwatched;
  record_.last_slot = slot;
}

} // namespace troupe::cluster
