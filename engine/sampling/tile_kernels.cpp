#include "engine/sampling/tile_kernels.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

// The functions that pass wide vectors are all local to this file, so no ABI is at stake.
#pragma GCC diagnostic ignored "-Wpsabi"

namespace troupe::engine {
namespace {

constexpr std::size_t tile_size = tile_kernels::tile_size;
constexpr float minus_infinity = -std::numeric_limits<float>::infinity();

using four_floats = float __attribute__((vector_size(16)));
using eight_floats = float __attribute__((vector_size(32)));

// A call that stayed between code with AVX2 and code without would look for its vector in the wrong
// register. GCC's `flatten` leaves no call, but Clang's reaches only one level down.
#if defined(__clang__)
#pragma clang attribute push(__attribute__((always_inline)), apply_to = function)
#endif

struct add {
  template <class Value>
  Value operator()(const Value& left, const Value& right) const {
    return left + right;
  }
};

struct larger {
  /// Gives `right` if `left` is NaN.
  template <class Value>
  Value operator()(const Value& left, const Value& right) const {
    return left > right ? left : right;
  }
};

template <class Vector>
Vector load(const float* values) {
  Vector vector;
  std::memcpy(&vector, values, sizeof vector);
  return vector;
}

template <class Combine>
float fold_lanes(const four_floats& lanes, Combine combine) {
  const auto pairs = combine(lanes, __builtin_shufflevector(lanes, lanes, 2, 3, 2, 3));
  return combine(pairs, __builtin_shufflevector(pairs, pairs, 1, 1, 1, 1))[0];
}

template <class Combine>
float fold_lanes(const eight_floats& lanes, Combine combine) {
  const four_floats low = __builtin_shufflevector(lanes, lanes, 0, 1, 2, 3);
  const four_floats high = __builtin_shufflevector(lanes, lanes, 4, 5, 6, 7);
  return fold_lanes(combine(low, high), combine);
}

/// Combines the vectors that `read` makes of `values`, `values + Stride`, ... to the tile's end.
/// With `fold_lanes` it pairs element i with i + 32, then i + 16, and so on to i + 1: the same tree
/// for any width of vector.
template <std::size_t Stride, class Float, class Read, class Combine>
auto fold_vectors(Float* values, Read read, Combine combine) {
  if constexpr (Stride == tile_size) {
    return read(values);
  } else {
    return combine(fold_vectors<2 * Stride>(values, read, combine),
                   fold_vectors<2 * Stride>(values + Stride, read, combine));
  }
}

/// A short last tile is padded with minus infinity, which no pass counts.
template <class Vector, class Float, class Read, class Combine>
void fold_tiles(std::span<Float> row, std::span<float> results, Read read, Combine combine) {
  constexpr std::size_t lanes = sizeof(Vector) / sizeof(float);
  const std::size_t whole_tiles = row.size() / tile_size;
  for (std::size_t tile = 0; tile < whole_tiles; ++tile) {
    results[tile] = fold_lanes(fold_vectors<lanes>(&row[tile * tile_size], read, combine), combine);
  }
  const auto rest = row.subspan(whole_tiles * tile_size);
  if (rest.empty()) {
    return;
  }
  std::array<float, tile_size> padded{};
  padded.fill(minus_infinity);
  std::ranges::copy(rest, padded.begin());
  results[whole_tiles] = fold_lanes(fold_vectors<lanes>(padded.data(), read, combine), combine);
  if constexpr (!std::is_const_v<Float>) {
    std::copy_n(padded.begin(), rest.size(), rest.begin());
  }
}

/// 2^x for x in [-64, 0], to a relative error of 3e-7, and exactly 1 at 0. Nonsense elsewhere.
template <class Vector>
Vector power_of_two(const Vector& exponent) {
  using integers = decltype(exponent < 0.0F);
  // Adding this rounds to an integer and leaves it, plus a float's exponent bias, in the low bits.
  constexpr float rounder = 0x1.8p23F + 127;
  const Vector shifted = exponent + rounder;
  const Vector fraction = exponent - (shifted - rounder);
  const integers whole_power = (__builtin_bit_cast(integers, shifted) & 0xFF) << 23;
  // A polynomial in three independent parts, since one long chain would leave the core waiting.
  const Vector square = fraction * fraction;
  // NOLINTNEXTLINE(modernize-use-std-numbers): fitted with the others, and not quite ln 2.
  const Vector low = fraction * 6.9314698e-1F + 1.0F;
  const Vector middle = fraction * 5.5507337e-2F + 2.4022242e-1F;
  const Vector high = fraction * 1.3264727e-3F + 9.6715126e-3F;
  const Vector series = low + square * (middle + square * high);
  return series * __builtin_bit_cast(Vector, whole_power);
}

template <class Vector>
[[gnu::flatten]] void maxima(std::span<const float> row, std::span<float> results) {
  const auto read = [](const float* values) {
    return larger{}(load<Vector>(values), Vector{} + minus_infinity);
  };
  fold_tiles<Vector>(row, results, read, larger{});
}

template <class Vector>
[[gnu::flatten]] void weigh(std::span<float> row, float peak, float scale, std::span<float> sums) {
  const auto read = [peak, scale](float* values) {
    const Vector exponent = larger{}(Vector{}, peak - load<Vector>(values)) * -scale;
    const Vector power = power_of_two(exponent);
    const Vector weights = exponent > -64.0F ? power : Vector{};
    std::memcpy(values, &weights, sizeof weights);
    return weights;
  };
  fold_tiles<Vector>(row, sums, read, add{});
}

template <class Vector>
[[gnu::flatten]] void sum_from(std::span<const float> row, float least, std::span<float> sums) {
  const auto read = [least](const float* values) {
    const auto weights = load<Vector>(values);
    return weights >= least ? weights : Vector{};
  };
  fold_tiles<Vector>(row, sums, read, add{});
}

#if defined(__clang__)
#pragma clang attribute pop
#endif

#if defined(__x86_64__)
template <auto Pass, class... Arguments>
[[gnu::target("avx2"), gnu::flatten]] void with_avx2(Arguments... arguments) {
  Pass(arguments...);
}
#endif

} // namespace

const tile_kernels& tile_kernels::portable() {
  static constexpr tile_kernels kernels{
      .maxima = engine::maxima<four_floats>,
      .weigh = engine::weigh<four_floats>,
      .sum_from = engine::sum_from<four_floats>,
  };
  return kernels;
}

const tile_kernels& tile_kernels::fastest() {
#if defined(__x86_64__)
  static constexpr tile_kernels kernels{
      .maxima = with_avx2<engine::maxima<eight_floats>>,
      .weigh = with_avx2<engine::weigh<eight_floats>>,
      .sum_from = with_avx2<engine::sum_from<eight_floats>>,
  };
  if (__builtin_cpu_supports("avx2")) {
    return kernels;
  }
#endif
  return portable();
}

} // namespace troupe::engine
