#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>

#include "engine/encoder/encoder_model.hpp"

namespace troupe::engine {

/// An endpoint cannot be the guard that it is named as. The text goes on from "it".
class guard_misfit : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// Asks a classifier how well some texts fit a label. All its calls throw `guard_misfit`.
class guard_question {
public:
  guard_question(const encoder_model& classifier, std::string label,
                 std::span<const std::string> texts);
  /// For an MLflow or ONNX model that takes one column of text.
  guard_question(const signature& classifier, std::string label,
                 std::span<const std::string> texts);

  /// Rows that cover all of each text. It has no inputs if there is nothing to ask.
  [[nodiscard]] prediction_request take_rows() { return std::move(rows_); }

  /// The highest of any row.
  [[nodiscard]] double score_in(const prediction& answer) const;

private:
  [[nodiscard]] double score_of_row(const prediction& answer, std::size_t row) const;

  std::string label_;
  /// Among an encoder's `scores`.
  std::optional<std::size_t> column_;
  prediction_request rows_;
  std::size_t row_count_ = 0;
};

} // namespace troupe::engine
