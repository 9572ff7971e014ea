#pragma once

#include <cstdint>

namespace troupe::engine {

/// The random numbers for one token. They depend on the three arguments alone, so a stream draws
/// the same in any batch and on any replica.
class random_draws {
public:
  constexpr random_draws(std::uint64_t seed, std::uint32_t choice, std::uint32_t position)
      : state_(mix(mix(seed + increment) ^ (std::uint64_t{choice} << 32U | position))) {}

  /// Uniform in [0, 1).
  constexpr double next() {
    state_ += increment;
    return static_cast<double>(mix(state_) >> 11U) * 0x1p-53;
  }

private:
  // The generator is SplitMix64.
  static constexpr std::uint64_t increment = 0x9E3779B97F4A7C15;

  static constexpr std::uint64_t mix(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31U);
  }

  std::uint64_t state_;
};

} // namespace troupe::engine
