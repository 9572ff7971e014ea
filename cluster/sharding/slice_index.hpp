#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "cluster/sharding/key_space.hpp"

namespace troupe::cluster {

/// Finds a key's slice by its top bits. Among tens of thousands of slices, a search of them all
/// spends most of its time on cache misses.
class slice_index {
public:
  slice_index() = default;

  template <class Slices>
  explicit slice_index(const Slices& slices) {
    const unsigned bits = std::max<unsigned>(std::bit_width(slices.size() / 4), 1);
    shift_ = 64 - bits;
    std::uint32_t slice = 0;
    for (std::uint64_t top = 0; top < 1ULL << bits; ++top) {
      while (last_key_of(slices, slice) < shard_key{top << shift_}) {
        ++slice;
      }
      starts_.push_back(slice);
    }
    starts_.push_back(static_cast<std::uint32_t>(slices.size() - 1));
  }

  /// `slices` are those that it was made from.
  template <class Slices>
  [[nodiscard]] const auto& find(const Slices& slices, shard_key key) const {
    const std::size_t top = bits_of(key) >> shift_;
    const auto next = std::ranges::upper_bound(slices.begin() + starts_[top],
                                               slices.begin() + starts_[top + 1] + 1, key, {},
                                               &Slices::value_type::first);
    return *(next - 1);
  }

private:
  unsigned shift_ = 0;
  /// For each value of the top bits, the slice that has its lowest key; and then the last slice.
  std::vector<std::uint32_t> starts_;
};

} // namespace troupe::cluster
