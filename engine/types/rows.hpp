#pragma once

#include <cstdint>
#include <optional>

#include "engine/types/prediction.hpp"

// Merging requests into a batch, and cutting its answer up again. All tensors are well formed.

namespace troupe::engine {

/// Absent for a scalar.
std::optional<std::uint64_t> row_count(const tensor& data);
/// Absent for a document, and unless there are tensors and all have the same number.
std::optional<std::uint64_t> row_count(const prediction_request& request);
std::optional<std::uint64_t> row_count(const prediction& answer);

/// Rows `first` to `first + count - 1`, which must exist.
tensor slice_rows(const tensor& data, std::uint64_t first, std::uint64_t count);
prediction_request slice_rows(const prediction_request& request, std::uint64_t first,
                              std::uint64_t count);
prediction slice_rows(const prediction& answer, std::uint64_t first, std::uint64_t count);

/// Whether both have rows, and differ in nothing else: names, types, a row's shape and params.
bool can_join(const tensor& left, const tensor& right);
bool can_join(const prediction_request& left, const prediction_request& right);
bool can_join(const prediction& left, const prediction& right);

/// Needs `can_join`.
void append_rows(tensor& to, const tensor& more);
void append_rows(prediction_request& to, const prediction_request& more);
void append_rows(prediction& to, const prediction& more);

} // namespace troupe::engine
