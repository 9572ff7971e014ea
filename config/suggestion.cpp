#include "config/suggestion.hpp"

#include <algorithm>
#include <string>

#include "config/values.hpp"

namespace troupe::config {
namespace {

/// Insertions, deletions, replacements and swaps of neighbours each count as one.
std::size_t edits_between(std::string_view from, std::string_view to) {
  std::vector<std::vector<std::size_t>> cost(from.size() + 1,
                                             std::vector<std::size_t>(to.size() + 1));
  for (std::size_t i = 0; i <= from.size(); ++i) {
    for (std::size_t j = 0; j <= to.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                             cost[i - 1][j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[from.size()][to.size()];
}

} // namespace

std::optional<std::string_view> nearest_word(std::string_view word,
                                             const std::vector<std::string_view>& candidates) {
  constexpr std::size_t longest_word = 64;
  constexpr std::size_t shortest_part = 3;
  const std::string typed = lower_case(word.substr(0, longest_word));
  std::optional<std::string_view> best;
  std::size_t fewest = longest_word;
  for (const std::string_view candidate : candidates) {
    const std::size_t edits = edits_between(typed, lower_case(candidate));
    const bool overlaps =
        std::min(typed.size(), candidate.size()) >= shortest_part &&
        (typed.find(candidate) != std::string::npos || candidate.starts_with(typed));
    if ((edits <= candidate.size() / 3 || overlaps) && edits < fewest) {
      best = candidate;
      fewest = edits;
    }
  }
  return best;
}

} // namespace troupe::config
