#pragma once

#include <string>
#include <string_view>

#include "engine/types/prediction.hpp"
#include "transport/wire/frame.hpp"

// What a job carries for a model that takes tensors, and what the Python worker reads and writes.
// Most hold a single row, which field names would outweigh, so fields go by position:
//
//   prediction_request  [layout, [tensor, ...], params, row_tokens]
//   prediction          [layout, [tensor, ...]]
//   tensor              [name, type, shape, numbers, strings, gaps]
//
// A release may add fields at the end of each, and an older reader skips them.

namespace troupe::transport::wire {

std::string encode(const engine::prediction_request& request);
std::string encode(const engine::prediction& answer);

/// Each tensor that these return holds just the elements that its shape says. They throw
/// `wire_error`.
engine::prediction_request decode_prediction_request(std::string_view bytes);
engine::prediction decode_prediction(std::string_view bytes);

} // namespace troupe::transport::wire
