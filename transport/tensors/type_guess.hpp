#pragma once

#include <optional>
#include <span>

#include "engine/types/tensor.hpp"
#include "transport/tensors/value.hpp"

// The types that pandas and NumPy would choose, for models without a signature.

namespace troupe::transport::tensors {

/// With `is_local`, fields may have decimal commas and thousands separators.
engine::element_type guess_column_type(std::span<const value> cells, bool is_local);

/// Absent unless it is a regular array of numbers, of booleans or of strings.
std::optional<engine::element_type> guess_array_type(const value& data);

} // namespace troupe::transport::tensors
