#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "engine/types/signature.hpp"

namespace troupe::engine {

/// A few of the values that one of a graph's encoders knows. It may refuse all others.
struct onnx_categories {
  /// The positions of the graph's inputs that reach that encoder.
  std::vector<std::size_t> inputs;
  /// One of the two is empty.
  std::vector<std::string> texts;
  std::vector<std::int64_t> integers;
};

/// What an ONNX file says, apart from its weights and arithmetic.
struct onnx_graph {
  /// Without those that have a value in the file.
  std::vector<field_spec> inputs;
  /// For each input, whether its `float32` stands for bfloat16.
  std::vector<bool> takes_bfloat16;
  /// One that is no tensor is `json`: a sequence has an element for each item.
  std::vector<field_spec> outputs;
  /// The files of its external weights, relative to its own folder and within it. Sorted.
  std::vector<std::filesystem::path> data_files;
  /// In the order of the nodes.
  std::vector<onnx_categories> categories;
};

/// Needs no ONNX Runtime, and touches no weights. Throws `model_error`, whatever the file holds.
onnx_graph read_onnx_graph(const std::filesystem::path& file);

} // namespace troupe::engine
