#pragma once

#include <cstddef>
#include <span>

namespace troupe::engine {

/// The passes of sampling that read a whole row. Each leaves one number for each tile of the row,
/// so that whatever follows can skip most of it. Sums are taken in one fixed order, so all
/// implementations give the same bits.
struct tile_kernels {
  static constexpr std::size_t tile_size = 64;

  /// The last tile may be short.
  static constexpr std::size_t tiles(std::size_t row_size) {
    return (row_size + tile_size - 1) / tile_size;
  }

  static const tile_kernels& portable();
  static const tile_kernels& fastest();

  /// NaN counts as minus infinity.
  void (*maxima)(std::span<const float> row, std::span<float> maxima);

  /// Replaces each logit x by the weight 2^((min(x, peak) - peak) * scale), and sums the weights.
  /// NaN weighs 0, as does anything under 2^-64. `peak` and `scale` must be finite.
  void (*weigh)(std::span<float> row, float peak, float scale, std::span<float> sums);

  /// Sums the weights that are at least `least`.
  void (*sum_from)(std::span<const float> weights, float least, std::span<float> sums);
};

} // namespace troupe::engine
