#pragma once

#include <cstddef>
#include <cstdint>
#include <numbers>

#include "engine/cpu/kernels/kernel_set.hpp"
#include "engine/cpu/kernels/vectors.hpp"

namespace troupe::engine::cpu {

/// The steps between products. Each runs on a product's output while that is still in the cache.
template <class Isa>
struct rowwise {
  using math = vector_math<Isa>;
  using floats = typename Isa::floats;
  using ints = typename Isa::ints;
  static constexpr std::size_t lanes = Isa::lanes;
  static constexpr std::size_t group_vectors = group_size / lanes;

  static void round_group(const float* source, typename Isa::operand* target) {
#pragma GCC unroll 16
    for (std::size_t index = 0; index < group_size; index += lanes) {
      math::store_operands(target + index, math::load(source + index));
    }
  }

  static group_scale quantize_group(const float* source, std::int8_t* target) {
    floats values[group_vectors];
    floats peaks{};
#pragma GCC unroll 16
    for (std::size_t vector = 0; vector < group_vectors; ++vector) {
      values[vector] = math::load(source + (vector * lanes));
      peaks = math::larger(math::magnitude(values[vector]), peaks);
    }
    const float peak = math::maximum(peaks);
    const float inverse = peak > 1e-30F ? int8_limit / peak : 0;
    ints sums{};
#pragma GCC unroll 16
    for (std::size_t vector = 0; vector < group_vectors; ++vector) {
      const ints levels = math::nearest_integer(values[vector] * inverse);
      math::store(target + (vector * lanes), math::low_bytes(levels));
      sums += levels;
    }
    return {peak * (1 / int8_limit), math::sum(sums * -int8_zero_point)};
  }

  static void encode(float_rows source, activations target, index_range rows, index_range groups) {
    for (std::size_t row = 0; row < rows.count; ++row) {
      for (std::size_t group = 0; group < groups.count; ++group) {
        const float* values = source[row] + (group * group_size);
        const std::size_t index = ((groups.first + group) * target.rows) + rows.first + row;
        if (target.format == quantization::int8) {
          auto* levels = reinterpret_cast<std::int8_t*>(target.values);
          target.scales[index] = quantize_group(values, levels + (index * group_size));
        } else {
          auto* operands = reinterpret_cast<typename Isa::operand*>(target.values);
          round_group(values, operands + (index * group_size));
        }
      }
    }
  }

  static void normalize(const normalization& norm, const float* input, float* output) {
    const auto size = static_cast<float>(norm.size);
    float mean = 0;
    if (norm.center) {
      floats sums{};
      for (std::size_t index = 0; index < norm.width; index += lanes) {
        sums += math::load(input + index);
      }
      mean = math::sum(sums) / size;
    }
    floats squares{};
    for (std::size_t index = 0; index < norm.width; index += lanes) {
      const floats centered = math::load(input + index) - mean;
      squares = Isa::multiply_add(centered, centered, squares);
    }
    const float from_padding = static_cast<float>(norm.width - norm.size) * mean * mean;
    const float variance = __builtin_fabsf(math::sum(squares) - from_padding) / size;
    const float inverse = 1 / __builtin_sqrtf(variance + norm.epsilon);
    for (std::size_t index = 0; index < norm.width; index += lanes) {
      const floats unit = (math::load(input + index) - mean) * inverse;
      const floats bias = norm.bias != nullptr ? math::load(norm.bias + index) : floats{};
      math::store(output + index, Isa::multiply_add(unit, math::load(norm.scale + index), bias));
    }
  }

  static void gated_silu(float_rows values, std::size_t rows) {
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t index = 0; index < group_size; index += lanes) {
        float* slot = values[row] + index;
        const floats gate = math::load(slot);
        math::store(slot, gate * math::sigmoid(gate) * math::load(slot + group_size));
      }
    }
  }

  /// x/2 (1 + tanh y) = x sigmoid(2 y), where y = sqrt(2 / pi) (x + 0.044715 x^3).
  static void gelu(float_rows values, std::size_t rows) {
    constexpr float factor = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t index = 0; index < group_size; index += lanes) {
        const floats x = math::load(values[row] + index);
        math::store(values[row] + index, x * math::sigmoid(factor * (x + (0.044715F * x * x * x))));
      }
    }
  }

  static void add_scaled(const float* values, float weight, std::size_t count, float* sums) {
    std::size_t index = 0;
    for (; index + lanes <= count; index += lanes) {
      math::store(sums + index, math::load(sums + index) + (weight * math::load(values + index)));
    }
    for (; index < count; ++index) {
      sums[index] += weight * values[index];
    }
  }

  static void rotate(float* head, const float* turn, std::size_t head_width) {
    const std::size_t half = head_width / 2;
    for (std::size_t index = 0; index < half; index += lanes) {
      const floats first = math::load(head + index);
      const floats second = math::load(head + half + index);
      const floats cosine = math::load(turn + index);
      const floats sine = math::load(turn + half + index);
      math::store(head + index, (first * cosine) - (second * sine));
      math::store(head + half + index, (second * cosine) + (first * sine));
    }
  }

  static void store_key(const float* head, std::size_t head_width, bf16* page, std::size_t slot) {
    for (std::size_t index = 0; index < head_width; index += lanes) {
      bf16 rounded[lanes];
      math::store(rounded, math::narrow(math::load(head + index)));
#pragma GCC unroll 16
      for (std::size_t lane = 0; lane < lanes; lane += 2) {
        std::memcpy(page + ((index + lane) * block_tokens) + (2 * slot), rounded + lane, 4);
      }
    }
  }

  static void store_value(const float* head, std::size_t head_width, bf16* page, std::size_t slot) {
    bf16* target = page + (head_width * block_tokens) + (slot / 2 * 2 * head_width) + (slot % 2);
    for (std::size_t index = 0; index < head_width; index += lanes) {
      bf16 rounded[lanes];
      math::store(rounded, math::narrow(math::load(head + index)));
#pragma GCC unroll 16
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        target[2 * (index + lane)] = rounded[lane];
      }
    }
  }
};

} // namespace troupe::engine::cpu
