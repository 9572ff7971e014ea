#pragma once

#include <cstdint>
#include <vector>

#include "engine/model/checkpoint.hpp"
#include "engine/model/files/safetensors.hpp"

namespace troupe::engine {

/// A float tensor whose elements are stored as [rows][columns].
weight_tensor read_as_stored(const stored_tensor& stored, std::uint32_t rows,
                             std::uint32_t columns);

/// A float tensor whose elements are stored as [columns][rows]. It is quickest when each thread
/// reads runs of consecutive rows.
weight_tensor read_transposed(const stored_tensor& stored, std::uint32_t rows,
                              std::uint32_t columns);

/// As [rows][columns].
std::vector<float> read_all_rows(const weight_tensor& matrix);

/// One of several matrices that are stored as one.
weight_tensor slice_rows(weight_tensor whole, std::uint32_t first, std::uint32_t rows);

/// The same for a vector, whose parts lie side by side in its one row.
weight_tensor slice_vector(weight_tensor whole, std::uint32_t first, std::uint32_t size);

} // namespace troupe::engine
