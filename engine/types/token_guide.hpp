#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/types/ids.hpp"

namespace troupe::engine {

/// Token t may be drawn if bit t % 32 of word t / 32 is set.
using token_mask = std::span<const std::uint32_t>;

inline constexpr std::size_t tokens_per_mask_word = 32;

constexpr std::size_t mask_words(std::size_t vocabulary) {
  return (vocabulary + tokens_per_mask_word - 1) / tokens_per_mask_word;
}

/// Says which tokens one sequence may draw. Its state follows from the output alone, so a new one
/// can take over at any token. One thread at a time may call it.
class token_guide {
public:
  token_guide() = default;
  token_guide(const token_guide&) = delete;
  token_guide& operator=(const token_guide&) = delete;
  virtual ~token_guide() = default;

  /// `output` starts with that of the last call. Valid until the next. Empty: it has given up.
  [[nodiscard]] virtual token_mask allowed_after(std::span<const token_id> output) = 0;

  /// No token can follow, or finding out takes too long. The sequence has to end.
  [[nodiscard]] virtual bool has_given_up() const = 0;
};

} // namespace troupe::engine
