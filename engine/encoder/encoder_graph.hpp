#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/onnx/session.hpp"
#include "engine/text/tokenizer/text_frames.hpp"

namespace troupe::engine {

/// One output for a padded batch: [rows][places][width], or [rows][width] as if of one place.
class graph_output {
public:
  /// `numbers` is float32, and has one of those shapes.
  explicit graph_output(tensor numbers) : numbers_(std::move(numbers)) {}

  [[nodiscard]] std::size_t width() const { return numbers_.shape.back(); }

  /// That row's first `tokens` places, or its only one.
  [[nodiscard]] std::vector<float> row(std::size_t position, std::size_t tokens) const;

private:
  tensor numbers_;
};

/// An ONNX graph with the inputs that exporters give a transformer.
class encoder_graph {
public:
  /// Throws `model_error` if the graph takes anything else. `file` names it in messages.
  encoder_graph(std::unique_ptr<onnx_session> session, std::filesystem::path file,
                token_id padding);

  [[nodiscard]] const onnx_session& session() const { return *session_; }
  [[nodiscard]] bool gives(std::string_view output) const;

  /// Pads the rows to the longest. Throws `prediction_error`; or `model_error`, if the graph lacks
  /// that output or gives it in another shape or type.
  graph_output run(std::span<const typed_tokens> rows, const std::string& output);

private:
  std::unique_ptr<onnx_session> session_;
  std::filesystem::path file_;
  token_id padding_;
};

} // namespace troupe::engine
