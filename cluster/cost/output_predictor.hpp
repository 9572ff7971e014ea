#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "engine/types/sequence.hpp"

namespace troupe::cluster {

/// Predicts the length of one tenant's answers from one endpoint, as the mean of the latest ones.
class output_predictor {
public:
  /// Counts the output that it resumes from.
  [[nodiscard]] std::uint32_t expect(const engine::sequence_request& sequence) const {
    if (sequence.end_tokens.empty()) {
      return sequence.max_tokens;
    }
    return std::min(sequence.max_tokens, static_cast<std::uint32_t>(std::ceil(mean_)));
  }

  /// One choice has ended by itself, or at its limit.
  void learn(std::uint32_t tokens) {
    answers_ = std::min(answers_ + 1, memory);
    mean_ += (tokens - mean_) / answers_;
  }

private:
  static constexpr double memory = 200;

  /// The first guess counts as one answer.
  double mean_ = 256;
  double answers_ = 1;
};

} // namespace troupe::cluster
