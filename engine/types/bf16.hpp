#pragma once

#include <bit>
#include <cstdint>

namespace troupe::engine {

/// The upper half of a float.
enum class bf16 : std::uint16_t {};

/// Rounds to the nearest, and ties to even.
constexpr bf16 to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const bool is_nan = (bits & 0x7fffffffU) > 0x7f800000U;
  const std::uint32_t rounded = bits + 0x7fffU + ((bits >> 16) & 1U);
  return static_cast<bf16>(is_nan ? 0x7fc0U : rounded >> 16);
}

constexpr float to_float(bf16 value) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(value) << 16);
}

} // namespace troupe::engine
