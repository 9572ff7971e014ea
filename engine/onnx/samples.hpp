#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/onnx/graph_file.hpp"
#include "engine/types/prediction.hpp"

namespace troupe::engine {

/// How to make up an input for a graph, which does not say what values it accepts.
struct sample_recipe {
  /// Of each free dimension but the rows.
  std::uint64_t free_size = 0;
  /// Integers run from the first to the second.
  std::int64_t least = 0;
  std::int64_t most = 0;
  /// Numbers too come from the graph's categories, as text always does.
  bool has_numbered_categories = false;
  /// Floats have either sign and differ by orders of magnitude. Otherwise they are in (0, 1).
  bool is_wide = false;
};

/// The smallest and likeliest first.
std::vector<sample_recipe> sample_recipes(const onnx_graph& graph);

/// It has `rows` different rows where the first dimension is free. Absent: it would be too large.
std::optional<prediction_request> make_sample(const onnx_graph& graph, const sample_recipe& recipe,
                                              std::uint64_t rows);

} // namespace troupe::engine
