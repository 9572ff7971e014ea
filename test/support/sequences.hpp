#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <random>
#include <vector>

#include "engine/types/invariant.hpp"
#include "engine/types/sequence.hpp"

namespace troupe::test {

/// Equal seeds give texts of which the shorter starts the longer. All ids are below 200.
inline std::vector<engine::token_id> text(std::size_t length, std::uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<engine::token_id> tokens(length);
  for (auto& token : tokens) {
    token = static_cast<engine::token_id>(random() % 200);
  }
  return tokens;
}

inline std::vector<engine::token_id> joined(std::vector<engine::token_id> first,
                                            const std::vector<engine::token_id>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// A sequence's updates, added up. It aborts on any that break their contract.
struct outcome {
  std::optional<std::uint32_t> cached_tokens;
  std::vector<engine::scored_token> prompt_scores;
  std::vector<engine::scored_token> tokens;
  std::optional<engine::sequence_end> end;

  void add(const engine::sequence_update& update) {
    invariant(!end, "nothing follows the end");
    if (update.cached_tokens) {
      invariant(!cached_tokens && tokens.empty(), "only the first update counts cached tokens");
      cached_tokens = update.cached_tokens;
      prompt_scores = update.prompt_scores;
    } else {
      invariant(update.prompt_scores.empty(), "only the first update has prompt scores");
    }
    tokens.insert(tokens.end(), update.tokens.begin(), update.tokens.end());
    end = update.end;
  }

  [[nodiscard]] std::vector<engine::token_id> ids() const {
    std::vector<engine::token_id> output;
    output.reserve(tokens.size());
    for (const auto& scored : tokens) {
      output.push_back(scored.token);
    }
    return output;
  }

  [[nodiscard]] bool ended_by(engine::finish_reason reason) const {
    return end && end->reason == reason;
  }

  /// Equal in all but what came from the cache.
  [[nodiscard]] bool same_answer(const outcome& other) const {
    return prompt_scores == other.prompt_scores && tokens == other.tokens && end == other.end;
  }
};

} // namespace troupe::test
