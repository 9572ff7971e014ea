#pragma once

#include <functional>
#include <optional>
#include <string>

#include "engine/onnx/graph_file.hpp"
#include "engine/types/prediction.hpp"

namespace troupe::engine {

/// What running made-up inputs has shown of a graph.
struct trial_result {
  /// One that it accepts, of one row if it can be.
  std::optional<prediction_request> example;
  /// Why requests must not be merged. Absent: its rows are independent.
  std::optional<std::string> objection;
};

/// Throws `prediction_error` for an input that the graph refuses.
using graph_runner = std::function<prediction(const prediction_request&)>;

/// Rows are independent if the first dimension is free throughout, and different rows give the
/// same answers alone and together.
trial_result try_graph(const onnx_graph& graph, const graph_runner& run);

} // namespace troupe::engine
