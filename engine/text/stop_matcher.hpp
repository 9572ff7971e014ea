#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::engine {

/// Ends one stream at its first stop string, and lets no part of that string through. The first is
/// the one that ends earliest, and the longest among those, so how the text is cut into pieces
/// changes nothing. Each byte costs amortized constant time for each stop string.
class stop_matcher {
public:
  /// Empty strings never match.
  explicit stop_matcher(std::span<const std::string> stop_strings);

  /// The text that is now known to come before any stop string: whole characters, if the pieces
  /// and the stop strings are. After a match it is always empty.
  [[nodiscard]] std::string push(std::string_view piece);

  /// Ends a stream that had no match, and gives what was held back.
  [[nodiscard]] std::string finish();

  /// The index of the stop string that ended the stream.
  [[nodiscard]] std::optional<std::size_t> match() const { return match_; }

private:
  /// Knuth-Morris-Pratt search for one string.
  struct search {
    std::string needle;
    /// For each prefix of `needle`, the length of the longest shorter prefix that also ends it.
    std::vector<std::size_t> borders;
    std::size_t matched = 0;

    void advance(char byte);
  };

  [[nodiscard]] std::string_view held_back() const;

  std::vector<search> searches_;
  std::optional<std::size_t> match_;
};

} // namespace troupe::engine
