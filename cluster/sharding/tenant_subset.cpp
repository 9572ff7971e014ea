#include "cluster/sharding/tenant_subset.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace troupe::cluster {
namespace {

using fractional_minutes = std::chrono::duration<double, std::ratio<60>>;

constexpr double subset_headroom = 2;
constexpr fractional_minutes backlog_clearing_time = std::chrono::seconds(2);
/// The time constant of the moving average.
constexpr fractional_minutes tenant_load_memory = std::chrono::seconds(20);
constexpr std::chrono::minutes shrink_interval{1};
/// Keeps a load that lies between two sizes from swinging between them.
constexpr double shrink_margin = 1.25;

} // namespace

tenant_subset::tenant_subset(std::string tenant, time_point now)
    : tenant_(std::move(tenant)), charged_at_(now), last_used_(now), window_start_(now) {}

double tenant_subset::units_per_minute(time_point now) const {
  return units_per_minute_ * std::exp(-std::max((now - charged_at_) / tenant_load_memory, 0.0));
}

void tenant_subset::charge(double units, time_point now) {
  units_per_minute_ = units_per_minute(now) + (units / tenant_load_memory.count());
  charged_at_ = now;
  last_used_ = now;
  highest_need_ = std::max(highest_need_, subset_headroom * units_per_minute_);
}

void tenant_subset::note_waiting(double units, time_point now) {
  last_used_ = now;
  highest_need_ = std::max(highest_need_, units / backlog_clearing_time.count());
}

void tenant_subset::rank(const site_table& table, std::size_t count) {
  if (ranking_.size() < std::min(count, table.size())) {
    ranking_ = table.ranking(tenant_, 2 * count);
  }
}

std::size_t tenant_subset::size_for(const site_table& table, double need) {
  std::size_t size = 0;
  for (double speed = 0; size < table.size() && speed < need; ++size) {
    rank(table, size + 1);
    speed += table.speed(ranking_[size]);
  }
  return std::max(size, smallest);
}

void tenant_subset::shrink(const site_table& table, time_point now) {
  const std::size_t enough = size_for(table, shrink_margin * highest_need_);
  for (auto due = (now - window_start_) / shrink_interval; due > 0 && own_size_ > enough; --due) {
    own_size_ = std::max(enough, own_size_ - std::max<std::size_t>(own_size_ / 4, 1));
  }
}

void tenant_subset::resize(const site_table& table, std::size_t size) {
  rank(table, size);
  size_ = size;
  is_member_.assign(table.size(), false);
  for (const std::uint32_t site : members()) {
    is_member_[site] = true;
  }
}

bool tenant_subset::settle(const site_table& table, std::size_t at_least, time_point now) {
  const bool has_new_sites =
      std::exchange(member_version_, table.member_version()) != table.member_version();
  if (has_new_sites) {
    ranking_.clear();
  }

  const bool is_window_over = now - window_start_ >= shrink_interval;
  const bool may_grow = highest_need_ > own_speed_ && own_size_ < table.size();
  if (!tenant_.empty() && (is_window_over || may_grow || speed_version_ != table.speed_version())) {
    own_size_ = std::max(own_size_, size_for(table, highest_need_));
    if (is_window_over) {
      shrink(table, now);
      window_start_ = now;
      highest_need_ = subset_headroom * units_per_minute(now);
    }
    rank(table, own_size_);
    own_speed_ = 0;
    for (const std::uint32_t site : std::span(ranking_).first(std::min(own_size_, table.size()))) {
      own_speed_ += table.speed(site);
    }
    speed_version_ = table.speed_version();
  }

  const std::size_t size =
      tenant_.empty() ? table.size() : std::min(std::max(own_size_, at_least), table.size());
  if (!has_new_sites && size == size_) {
    return false;
  }
  resize(table, size);
  return true;
}

} // namespace troupe::cluster
