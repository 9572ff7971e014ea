#pragma once

#include <cstddef>
#include <memory>

#include "engine/cpu/kernels/kernel_set.hpp"

namespace troupe::engine::cpu {

/// Scratch memory on a cache line's boundary. It only grows, so steps soon stop allocating.
template <class Value>
class aligned_buffer {
public:
  /// Makes room for `count` values. The contents are lost if it grows.
  Value* fit(std::size_t count) {
    const std::size_t needed = divide_up(count * sizeof(Value), sizeof(line));
    if (needed > capacity_) {
      capacity_ = needed + (needed / 4);
      lines_.reset();
      lines_ = std::make_unique_for_overwrite<line[]>(capacity_);
    }
    return data();
  }

  [[nodiscard]] Value* data() const { return reinterpret_cast<Value*>(lines_.get()); }

private:
  struct alignas(cache_line_bytes) line {
    std::byte bytes[cache_line_bytes];
  };

  std::unique_ptr<line[]> lines_;
  std::size_t capacity_ = 0;
};

class row_buffer {
public:
  /// Rows lie an odd number of cache lines apart, so that a column spreads over all cache sets.
  float_rows fit(std::size_t rows, std::size_t width) {
    constexpr std::size_t line_floats = cache_line_bytes / sizeof(float);
    const std::size_t stride = (divide_up(width, line_floats) | 1U) * line_floats;
    return {values_.fit(rows * stride), stride};
  }

private:
  aligned_buffer<float> values_;
};

class activation_buffer {
public:
  /// Has room for the widest operand. The row count is made odd for the same reason as above.
  activations fit(quantization format, std::size_t rows, std::size_t groups) {
    rows |= 1U;
    const std::size_t slots = (groups * rows) + activation_slack_rows;
    return {values_.fit(slots * group_size * sizeof(float)), scales_.fit(slots), rows, format};
  }

private:
  aligned_buffer<std::byte> values_;
  aligned_buffer<group_scale> scales_;
};

} // namespace troupe::engine::cpu
