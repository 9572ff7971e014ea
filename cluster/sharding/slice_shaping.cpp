#include "cluster/sharding/slice_shaping.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "cluster/sharding/key_space.hpp"

namespace troupe::cluster {
namespace {

/// The first key of the upper part, if the slice is to be split.
std::optional<shard_key> cutting_point(const loaded_slice& slice, shard_key last,
                                       const slice_limits& limits) {
  const bool is_small =
      slice.units <= limits.units && share_of_keys(slice.first, last) <= limits.share;
  if (is_small || slice.first == last) {
    return std::nullopt;
  }
  if (const auto& [key, units] = slice.heaviest(); units > limits.units) {
    return key > slice.first ? key : shard_key{bits_of(key) + 1};
  }
  return shard_key{bits_of(slice.first) + ((bits_of(last) - bits_of(slice.first)) / 2) + 1};
}

/// Joins each slice for which `joins(before, index)` holds to the one before it.
template <class Predicate>
void join_where(slice_run& slices, round_account& account, Predicate joins) {
  std::size_t kept = 0;
  for (std::size_t index = 1; index < slices.size(); ++index) {
    if (joins(slices[kept], index)) {
      slices[kept].absorb(slices[index]);
      ++account.changes.merged;
    } else if (++kept != index) {
      slices[kept] = std::move(slices[index]);
    }
  }
  slices.resize(kept + 1);
}

} // namespace

void reassign_by_ring(slice_run& slices, const key_ring& ring, const std::vector<bool>& is_newcomer,
                      round_account& account) {
  slice_run result;
  result.reserve(std::max(slices.size(), ring.size()));
  for (std::size_t index = 0; index < slices.size(); ++index) {
    const shard_key last = last_key_of(slices, index);
    loaded_slice rest = std::move(slices[index]);
    const std::size_t owners = rest.owners.size();
    const auto heir = [&](std::size_t arc) {
      const bool is_given = owners == 0 || (owners == 1 && is_newcomer[ring[arc].site]);
      return is_given ? std::optional(ring[arc].site) : std::nullopt;
    };
    const auto keep = [&](loaded_slice part, std::size_t arc) {
      if (const std::optional<std::uint32_t> site = heir(arc)) {
        part.owners = {*site};
        ++account.changes.reassigned;
        account.units_moved += part.units;
      }
      result.push_back(std::move(part));
    };

    std::size_t arc = slice_holding(ring, rest.first);
    for (; last_key_of(ring, arc) < last; ++arc) {
      if (heir(arc) != heir(arc + 1)) {
        loaded_slice upper = rest.cut(ring[arc + 1].first, last);
        keep(std::exchange(rest, std::move(upper)), arc);
      }
    }
    keep(std::move(rest), arc);
  }
  slices = std::move(result);
}

void split_slices(slice_run& slices, const slice_limits& limits, round_account& account) {
  slice_run result;
  result.reserve(slices.size());
  // What is still to be looked at, the lowest keys last.
  slice_run ahead = std::move(slices);
  std::ranges::reverse(ahead);
  while (!ahead.empty()) {
    loaded_slice slice = std::move(ahead.back());
    ahead.pop_back();
    const shard_key last = ahead.empty() ? highest_key : shard_key{bits_of(ahead.back().first) - 1};
    if (const std::optional<shard_key> at = cutting_point(slice, last, limits)) {
      ahead.push_back(slice.cut(*at, last));
      ahead.push_back(std::move(slice));
      ++account.changes.split;
    } else {
      result.push_back(std::move(slice));
    }
  }
  slices = std::move(result);
}

void merge_slices(slice_run& slices, const slice_limits& limits, round_account& account) {
  // At half the limit, so that the next round does not split it again.
  const auto is_small_with = [&](const loaded_slice& before, std::size_t index) {
    return before.units + slices[index].units <= limits.units / 2 &&
           share_of_keys(before.first, last_key_of(slices, index)) <= limits.share;
  };
  join_where(slices, account, [&](const loaded_slice& before, std::size_t index) {
    return before.owners == slices[index].owners && is_small_with(before, index);
  });
  if (slices.size() <= limits.count) {
    return;
  }

  const auto weight = [&](std::size_t index) {
    return (slices[index].units / limits.units) + (share_of_slice(slices, index) / limits.share);
  };
  std::vector<double> weights;
  for (std::size_t index = 1; index < slices.size(); ++index) {
    if (is_small_with(slices[index - 1], index)) {
      weights.push_back(weight(index));
    }
  }
  if (weights.empty()) {
    return;
  }
  const std::size_t excess = std::min(slices.size() - limits.count, weights.size());
  const auto heaviest = weights.begin() + static_cast<std::ptrdiff_t>(excess - 1);
  std::ranges::nth_element(weights, heaviest);
  join_where(slices, account, [&](const loaded_slice& before, std::size_t index) {
    const double share = share_of_slice(slices, index);
    if (weight(index) > *heaviest || !is_small_with(before, index) ||
        share > account.keys_left_to_move) {
      return false;
    }
    account.keys_left_to_move -= share;
    account.units_moved += slices[index].units;
    ++account.changes.moved;
    return true;
  });
}

} // namespace troupe::cluster
