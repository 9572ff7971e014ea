#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "cluster/types/shards.hpp"

// Arithmetic on keys, and on runs of slices that cover them all. A slice is anything with a
// `first`.

namespace troupe::cluster {

inline constexpr shard_key highest_key{std::numeric_limits<std::uint64_t>::max()};

constexpr std::uint64_t bits_of(shard_key key) {
  return static_cast<std::uint64_t>(key);
}

/// The finalizer of SplitMix64. Nodes agree through it, so it must never change.
constexpr std::uint64_t scramble(std::uint64_t value) {
  value = (value ^ (value >> 30U)) * 0xbf58476d1ce4e5b9ULL;
  value = (value ^ (value >> 27U)) * 0x94d049bb133111ebULL;
  return value ^ (value >> 31U);
}

/// Of all keys, counting both ends.
constexpr double share_of_keys(shard_key first, shard_key last) {
  return (static_cast<double>(bits_of(last) - bits_of(first)) + 1) * 0x1p-64;
}

template <class Slices>
shard_key last_key_of(const Slices& slices, std::size_t index) {
  return index + 1 < slices.size() ? shard_key{bits_of(slices[index + 1].first) - 1} : highest_key;
}

template <class Slices>
double share_of_slice(const Slices& slices, std::size_t index) {
  return share_of_keys(slices[index].first, last_key_of(slices, index));
}

template <class Slices>
std::size_t slice_holding(const Slices& slices, shard_key key) {
  const auto next = std::ranges::upper_bound(slices, key, {}, &Slices::value_type::first);
  return static_cast<std::size_t>(next - slices.begin()) - 1;
}

} // namespace troupe::cluster
