#include "cluster/sharding/loaded_slice.hpp"

#include <algorithm>
#include <utility>

#include "cluster/sharding/key_space.hpp"

namespace troupe::cluster {

const loaded_slice::heavy_key& loaded_slice::heaviest() const {
  return *std::ranges::max_element(heavy, {}, &heavy_key::units);
}

void loaded_slice::charge(key_load load) {
  units += load.units;
  variance += load.units * load.units / std::max(load.requests, 1U);
  if (const auto known = std::ranges::find(heavy, load.key, &heavy_key::key);
      known != heavy.end()) {
    known->units += load.units;
    return;
  }
  heavy_key& lightest = *std::ranges::min_element(heavy, {}, &heavy_key::units);
  const double cancelled = std::min(lightest.units, load.units);
  for (heavy_key& each : heavy) {
    each.units -= cancelled;
  }
  if (load.units > cancelled) {
    lightest = {load.key, load.units - cancelled};
  }
}

void loaded_slice::fade(double factor) {
  units *= factor;
  variance *= factor * factor;
  for (heavy_key& each : heavy) {
    each.units *= factor;
  }
}

loaded_slice loaded_slice::cut(shard_key at, shard_key last) {
  loaded_slice upper{.first = at, .owners = owners};
  double spread = units;
  for (std::size_t index = 0; index < heavy.size(); ++index) {
    spread -= heavy[index].units;
    if (heavy[index].key >= at) {
      upper.heavy[index] = std::exchange(heavy[index], {});
      upper.units += upper.heavy[index].units;
    }
  }
  upper.units += std::max(spread, 0.0) * share_of_keys(at, last) / share_of_keys(first, last);
  upper.units = std::min(upper.units, units);
  upper.variance = units > 0 ? variance * (upper.units / units) : 0;
  units -= upper.units;
  variance -= upper.variance;
  return upper;
}

void loaded_slice::absorb(const loaded_slice& next) {
  units += next.units;
  variance += next.variance;
  for (const heavy_key& each : next.heavy) {
    heavy_key& lightest = *std::ranges::min_element(heavy, {}, &heavy_key::units);
    if (each.units > lightest.units) {
      lightest = each;
    }
  }
}

} // namespace troupe::cluster
