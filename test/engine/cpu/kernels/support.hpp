#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <random>
#include <span>
#include <vector>

#include "engine/cpu/kernels/kernel_set.hpp"

namespace troupe::engine::cpu {

inline constexpr float poison = std::numeric_limits<float>::quiet_NaN();

/// The portable kernels, but for products, which go through the AMX code on tiles in software.
kernel_set emulated_amx_kernels();

/// Values that bf16 holds exactly, so that no test depends on where a kernel rounds its inputs.
inline std::vector<float> random_values(std::size_t count, std::uint32_t seed, float limit = 1) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> draw(-limit, limit);
  std::vector<float> values(count);
  std::ranges::generate(values, [&] { return to_float(to_bf16(draw(random))); });
  return values;
}

/// Infinite if a value is NaN.
inline double worst_error(std::span<const float> got, std::span<const double> expected) {
  double worst = got.size() == expected.size() ? 0 : INFINITY;
  for (std::size_t index = 0; index < std::min(got.size(), expected.size()); ++index) {
    const double error = std::abs(got[index] - expected[index]);
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  }
  return worst;
}

inline bool same_bits(std::span<const float> left, std::span<const float> right) {
  return std::ranges::equal(std::as_bytes(left), std::as_bytes(right));
}

} // namespace troupe::engine::cpu
