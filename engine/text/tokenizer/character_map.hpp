#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::engine {

/// SentencePiece's compiled rules of normalization: a double-array trie of byte strings, whose
/// values are the offsets of their replacements.
class character_map {
public:
  /// From the base64 of `precompiled_charsmap`. Throws `model_error`.
  explicit character_map(std::string_view encoded);

  /// `text` must be UTF-8.
  [[nodiscard]] std::string apply(std::string_view text) const;

private:
  /// That of the shortest key that `text` starts with.
  [[nodiscard]] std::optional<std::string_view> replacement_for(std::string_view text) const;

  std::vector<std::uint32_t> units_;
  /// Each ends with a zero byte.
  std::string replacements_;
};

} // namespace troupe::engine
