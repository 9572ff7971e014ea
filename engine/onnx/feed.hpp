#pragma once

#include <span>
#include <vector>

#include "engine/types/prediction.hpp"

namespace troupe::engine {

/// Whether the request has the graph's own names, types and shapes, and no gaps.
bool is_ready_feed(const prediction_request& request, std::span<const field_spec> inputs);

/// Gives a request those. A table feeds a graph of one input as a matrix, and any other by its
/// columns' names. Floats are rounded, and no other value changes. Throws `prediction_error`.
std::vector<tensor> make_feed(const prediction_request& request,
                              std::span<const field_spec> inputs);

} // namespace troupe::engine
