#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "engine/types/ids.hpp"

namespace troupe::engine {

/// Guesses that a sequence goes on as it did where its last tokens stood before, and learns how
/// often that is right. It learns from every guess, whether or not a step has tried it.
class prompt_lookup {
public:
  /// Looks for the end of `tokens` earlier in them. They start with those of the last call.
  void follow(std::span<const token_id> tokens);

  /// What followed there. Empty without a match.
  [[nodiscard]] std::span<const token_id> guesses(std::span<const token_id> tokens) const {
    return matched_ == 0 ? std::span<const token_id>() : tokens.subspan(source_);
  }

  /// The chance that the guess of this index is right, if all before it are.
  [[nodiscard]] double chance_of(std::size_t index) const;

private:
  static constexpr std::size_t shortest_match = 2;
  static constexpr std::size_t longest_match = 12;

  /// Of guesses after matches of one length. Older ones count less.
  struct record {
    float tries = 0;
    float hits = 0;
  };

  void learn(std::span<const token_id> tokens);
  void search(std::span<const token_id> tokens);

  std::size_t followed_ = 0;
  /// The `matched_` tokens before this position are the same as the last ones.
  std::size_t source_ = 0;
  std::size_t matched_ = 0;
  std::array<record, longest_match + 1> records_{};
};

} // namespace troupe::engine
