#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "engine/device/step_batch.hpp"

namespace troupe::tools::sim {

/// So large that every distinct run of text in a replay can have a token to itself.
inline constexpr std::uint32_t vocabulary_size = std::numeric_limits<engine::token_id>::max();
inline constexpr engine::token_id end_token = 0;

/// Any token but the end.
constexpr engine::token_id ordinary_token(std::uint64_t number) {
  return static_cast<engine::token_id>(1 + (number % (vocabulary_size - 1)));
}

/// Stands for the weights, and like them is alone in knowing when an answer will end.
class model {
public:
  /// A sequence's sampling seed picks its length, round and round. Each counts the end token.
  explicit model(std::span<const std::uint32_t> answer_tokens) : answer_tokens_(answer_tokens) {}

  [[nodiscard]] std::vector<engine::scored_token> run(const engine::step_batch& batch) const {
    std::vector<engine::scored_token> drawn;
    drawn.reserve(batch.readouts.size());
    for (const engine::readout& row : batch.readouts) {
      const std::uint64_t seed = row.sampling->seed;
      const std::size_t output = row.history.size() - row.prompt_tokens + 1;
      const bool is_last = output >= answer_tokens_[seed % answer_tokens_.size()];
      drawn.push_back({.token = is_last ? end_token : ordinary_token(seed)});
    }
    return drawn;
  }

private:
  std::span<const std::uint32_t> answer_tokens_;
};

} // namespace troupe::tools::sim
