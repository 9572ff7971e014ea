#include "engine/cpu/kernels/packing.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace troupe::engine::cpu {
namespace {

void pack_group(const float* weights, std::size_t column, bf16_weights& target) {
  std::array<bf16, group_size> rounded{};
  std::transform(weights, weights + group_size, rounded.begin(), to_bf16);
  for (std::size_t pair = 0; pair < group_size / 2; ++pair) {
    std::memcpy(target.pairs[pair][column], &rounded[2 * pair], 4);
  }
}

void pack_group(const float* weights, std::size_t column, int8_weights& target) {
  // Magnitudes are ordered like their bits, and a maximum of integers vectorizes.
  std::int32_t peak_bits = 0;
  for (std::size_t index = 0; index < group_size; ++index) {
    peak_bits = std::max(peak_bits, std::bit_cast<std::int32_t>(weights[index]) & 0x7fffffff);
  }
  const float exact_scale = std::max(std::bit_cast<float>(peak_bits), 1e-30F) / int8_limit;
  // Rounded up before use, so that storing it in bf16 adds no error and no level exceeds the limit.
  const auto scale = static_cast<bf16>((std::bit_cast<std::uint32_t>(exact_scale) + 0xffffU) >> 16);
  const float inverse = 1 / to_float(scale);
  std::array<std::uint8_t, group_size> levels{};
  for (std::size_t index = 0; index < group_size; ++index) {
    const float level = (weights[index] * inverse) + (integer_rounder + int8_zero_point);
    levels[index] = static_cast<std::uint8_t>(std::bit_cast<std::uint32_t>(level));
  }
  for (std::size_t quad = 0; quad < group_size / 4; ++quad) {
    std::memcpy(target.quads[quad][column], &levels[4 * quad], 4);
  }
  target.scales[column] = scale;
}

float weight_at(const bf16_weights& group, std::size_t input, std::size_t column) {
  return to_float(group.pairs[input / 2][column][input % 2]);
}

float weight_at(const int8_weights& group, std::size_t input, std::size_t column) {
  const int level = group.quads[input / 4][column][input % 4] - int8_zero_point;
  return to_float(group.scales[column]) * static_cast<float>(level);
}

template <class Weights>
void pack(std::span<const float> weights, std::size_t column, std::byte* panel) {
  for (std::size_t group = 0; group < weights.size() / group_size; ++group) {
    pack_group(&weights[group * group_size], column, reinterpret_cast<Weights*>(panel)[group]);
  }
}

template <class Weights>
void unpack(const packed_matrix& matrix, std::size_t output, float* weights) {
  const auto* panel =
      reinterpret_cast<const Weights*>(matrix.data) + (output / panel_columns * matrix.groups);
  for (std::size_t group = 0; group < matrix.groups; ++group) {
#pragma GCC unroll 4
    for (std::size_t input = 0; input < group_size; ++input) {
      *weights++ = weight_at(panel[group], input, output % panel_columns);
    }
  }
}

} // namespace

void pack_column(std::span<const float> weights, quantization format, std::size_t column,
                 std::byte* panel) {
  if (format == quantization::int8) {
    pack<int8_weights>(weights, column, panel);
  } else {
    pack<bf16_weights>(weights, column, panel);
  }
}

void unpack_column(const packed_matrix& matrix, std::size_t output, float* weights) {
  if (matrix.format == quantization::int8) {
    unpack<int8_weights>(matrix, output, weights);
  } else {
    unpack<bf16_weights>(matrix, output, weights);
  }
}

} // namespace troupe::engine::cpu
