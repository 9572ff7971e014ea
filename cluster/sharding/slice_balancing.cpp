#include "cluster/sharding/slice_balancing.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>

#include "cluster/sharding/key_space.hpp"

namespace troupe::cluster {
namespace {

/// Standard errors that chance is taken to explain.
constexpr double chance_errors = 2;

bool is_owner(const loaded_slice& slice, std::uint32_t site) {
  return std::ranges::find(slice.owners, site) != slice.owners.end();
}

/// The utilizations that cost nothing.
struct load_band {
  double low = 0;
  double mean = 0;
  double high = 0;

  [[nodiscard]] bool holds(double utilization) const {
    return low <= utilization && utilization <= high;
  }

  [[nodiscard]] double cost(const site_burden& site, double more_units) const {
    const double utilization = (site.units + more_units) / site.capacity;
    if (utilization > high) {
      const double excess = utilization / high;
      return 16 * excess * excess * (utilization - high) * site.capacity;
    }
    if (utilization < low && low > 0) {
      const double lack = 1 + ((low - utilization) / low);
      return 4 * lack * lack * (low - utilization) * site.capacity;
    }
    return 0;
  }
};

load_band band_of(std::span<const std::uint32_t> subset, std::span<const site_burden> sites) {
  constexpr double tolerance = 0.1;
  // Of a replica's capacity. No client notices less.
  constexpr double least_tolerance = 0.05;

  site_burden all;
  for (const std::uint32_t site : subset) {
    all.capacity += sites[site].capacity;
    all.units += sites[site].units;
    all.variance += sites[site].variance;
  }
  const double error =
      std::sqrt(std::max(all.variance, 0.0) * static_cast<double>(subset.size())) / all.capacity;
  const double mean = all.utilization();
  const double width = std::max({tolerance * mean, least_tolerance, chance_errors * error});
  return {mean - width, mean, mean + width};
}

class slice_mover {
public:
  slice_mover(slice_run& slices, std::span<const std::uint32_t> subset,
              std::span<site_burden> sites, load_band band, round_account& account)
      : slices_(slices), sites_(sites), band_(band), account_(account) {
    for (const std::uint32_t site : subset) {
      by_heat_.insert(heat_of(site));
    }
    for (std::size_t index = 0; index < slices.size(); ++index) {
      for (const std::uint32_t owner : slices[index].owners) {
        movable_[owner].push_back(index);
      }
    }
  }

  /// Each step moves a slice that will not move again, or is done with a replica. So it ends.
  void run() {
    while (by_heat_.size() > 1) {
      const auto [highest, hottest] = *by_heat_.rbegin();
      if (highest <= band_.mean || (band_.holds(highest) && band_.holds(by_heat_.begin()->first))) {
        return;
      }
      if (const std::optional<slice_move> best = best_move_from(hottest)) {
        apply(*best);
      } else {
        by_heat_.erase({highest, hottest});
      }
    }
  }

private:
  using site_heat = std::pair<double, std::uint32_t>;

  struct slice_move {
    std::size_t slice = 0;
    std::uint32_t from = 0;
    std::uint32_t to = 0;
    double gain = 0;
  };

  [[nodiscard]] site_heat heat_of(std::uint32_t site) const {
    return {sites_[site].utilization(), site};
  }

  [[nodiscard]] std::optional<std::uint32_t> coldest_for(const loaded_slice& slice) const {
    // A slice that has all of these for owners is spread well enough.
    constexpr int most_tried = 8;

    auto each = by_heat_.begin();
    for (int tried = 0; tried < most_tried && each != by_heat_.end(); ++tried, ++each) {
      if (!is_owner(slice, each->second)) {
        return each->second;
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<slice_move> best_move_from(std::uint32_t from) {
    constexpr double churn_cost = 0.25;
    // Of a replica's capacity. Less is not worth a new plan.
    constexpr double least_gain = 0.001;

    std::optional<slice_move> best;
    for (const std::size_t index : movable_[from]) {
      const std::optional<std::uint32_t> to = coldest_for(slices_[index]);
      if (!to || share_of_slice(slices_, index) > account_.keys_left_to_move) {
        continue;
      }
      const double units = slices_[index].units_per_owner();
      const double gain = band_.cost(sites_[from], 0) - band_.cost(sites_[from], -units) +
                          band_.cost(sites_[*to], 0) - band_.cost(sites_[*to], units) -
                          (churn_cost * units);
      if (gain > (best ? best->gain : least_gain * sites_[from].capacity)) {
        best = {index, from, *to, gain};
      }
    }
    return best;
  }

  void shift(std::uint32_t site, double units) {
    by_heat_.erase(heat_of(site));
    sites_[site].units += units;
    by_heat_.insert(heat_of(site));
  }

  void apply(const slice_move& move) {
    loaded_slice& slice = slices_[move.slice];
    std::ranges::replace(slice.owners, move.from, move.to);
    std::erase(movable_[move.from], move.slice);
    shift(move.from, -slice.units_per_owner());
    shift(move.to, slice.units_per_owner());
    account_.keys_left_to_move -= share_of_slice(slices_, move.slice);
    account_.units_moved += slice.units_per_owner();
    ++account_.changes.moved;
  }

  slice_run& slices_;
  std::span<site_burden> sites_;
  load_band band_;
  round_account& account_;
  std::set<site_heat> by_heat_;
  /// By owner, the slices that it had when the round began and still has.
  std::unordered_map<std::uint32_t, std::vector<std::size_t>> movable_;
};

std::size_t owners_wanted(const loaded_slice& slice, double fair_units, std::size_t most) {
  const auto owners_for = [&](double units, double each) {
    return static_cast<std::size_t>(
        std::clamp(std::ceil(units / each), 1.0, static_cast<double>(most)));
  };
  const double sure_units = slice.units - (chance_errors * std::sqrt(slice.variance));
  return std::clamp(slice.owners.size(), owners_for(sure_units, fair_units / 2),
                    owners_for(slice.units, fair_units / 4));
}

} // namespace

void lay_on(std::span<site_burden> sites, std::span<const loaded_slice> slices, double sign) {
  for (const loaded_slice& slice : slices) {
    const auto owners = static_cast<double>(slice.owners.size());
    for (const std::uint32_t owner : slice.owners) {
      sites[owner].units += sign * slice.units / owners;
      sites[owner].variance += sign * slice.variance / (owners * owners);
    }
  }
}

void replicate_slices(slice_run& slices, std::span<const std::uint32_t> subset, double fair_units,
                      std::span<site_burden> sites, round_account& account) {
  const auto heat = [&](std::uint32_t site) { return std::pair(sites[site].utilization(), site); };
  for (loaded_slice& slice : slices) {
    const std::size_t had = slice.owners.size();
    const std::size_t wanted = owners_wanted(slice, fair_units, subset.size());
    if (wanted == had) {
      continue;
    }
    lay_on(sites, {&slice, 1}, -1);
    std::ranges::sort(slice.owners, {}, heat);
    if (wanted > had) {
      std::vector<std::uint32_t> coldest(subset.begin(), subset.end());
      std::ranges::sort(coldest, {}, heat);
      std::vector<std::uint32_t> others;
      std::ranges::set_difference(coldest, slice.owners, std::back_inserter(others), {}, heat,
                                  heat);
      slice.owners.insert(slice.owners.end(), others.begin(), others.end());
    }
    slice.owners.resize(std::min(wanted, slice.owners.size()));
    lay_on(sites, {&slice, 1});

    const auto [fewer, more] = std::minmax(had, wanted);
    account.units_moved +=
        slice.units * static_cast<double>(more - fewer) / static_cast<double>(more);
    ++(wanted > had ? account.changes.replicated : account.changes.dereplicated);
  }
}

void move_slices(slice_run& slices, std::span<const std::uint32_t> subset,
                 std::span<site_burden> sites, round_account& account) {
  const load_band band = band_of(subset, sites);
  const auto is_in_band = [&](std::uint32_t site) { return band.holds(sites[site].utilization()); };
  if (!std::ranges::all_of(subset, is_in_band)) {
    slice_mover(slices, subset, sites, band, account).run();
  }
}

} // namespace troupe::cluster
