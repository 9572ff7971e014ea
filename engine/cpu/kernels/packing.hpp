#pragma once

#include <cstddef>
#include <span>

#include "engine/cpu/kernels/layout.hpp"

namespace troupe::engine::cpu {

/// Writes one output's weights, a whole number of groups, to a column of a panel. The bytes are the
/// same on every CPU.
void pack_column(std::span<const float> weights, quantization format, std::size_t column,
                 std::byte* panel);

/// Reads one output's weights back. This is how an embedding is looked up, so that a tied one needs
/// no second copy.
void unpack_column(const packed_matrix& matrix, std::size_t output, float* weights);

} // namespace troupe::engine::cpu
