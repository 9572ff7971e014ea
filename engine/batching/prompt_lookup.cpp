#include "engine/batching/prompt_lookup.hpp"

#include <algorithm>

namespace troupe::engine {

void prompt_lookup::follow(std::span<const token_id> tokens) {
  learn(tokens);
  followed_ = tokens.size();
  if (matched_ < longest_match) {
    search(tokens);
  }
}

double prompt_lookup::chance_of(std::size_t index) const {
  constexpr double weight_of_belief = 3;
  const std::size_t length = std::min(matched_ + index, longest_match);
  // From a third after two tokens to eight ninths after twelve.
  const double belief = 1 - (4.0 / static_cast<double>(3 * length));
  const record& seen = records_.at(length);
  return (seen.hits + (weight_of_belief * belief)) / (seen.tries + weight_of_belief);
}

void prompt_lookup::learn(std::span<const token_id> tokens) {
  constexpr float memory = 0.97F;
  for (std::size_t next = followed_; next < tokens.size() && matched_ > 0; ++next, ++source_) {
    const bool is_hit = tokens[source_] == tokens[next];
    record& seen = records_.at(matched_);
    seen = {(memory * seen.tries) + 1, (memory * seen.hits) + (is_hit ? 1.0F : 0.0F)};
    matched_ = is_hit ? std::min(matched_ + 1, longest_match) : 0;
  }
}

// A scan needs no index to be built or kept, and takes far less than attending to those tokens.
void prompt_lookup::search(std::span<const token_id> tokens) {
  const std::size_t size = tokens.size();
  for (std::size_t end = size - 1; end >= shortest_match && matched_ < longest_match; --end) {
    std::size_t length = 0;
    while (length < std::min(end, longest_match) &&
           tokens[end - 1 - length] == tokens[size - 1 - length]) {
      ++length;
    }
    if (length >= shortest_match && length > matched_) {
      source_ = end;
      matched_ = length;
    }
  }
}

} // namespace troupe::engine
