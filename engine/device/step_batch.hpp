#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "engine/types/ids.hpp"
#include "engine/types/sequence.hpp"
#include "engine/types/token_guide.hpp"

namespace troupe::engine {

/// A run of one sequence's tokens: a prefill chunk, or the token of a decode and the guesses after
/// it.
struct segment {
  /// Position of the first token. All earlier positions are in the blocks already.
  std::uint32_t first_position = 0;
  std::span<const token_id> tokens;
  /// Position p is in `blocks[p / block_tokens]`. Reaches at least to the last token.
  std::span<const block_id> blocks;
  /// Those of `sequence_request::picture_rows` that go with `tokens`.
  std::string_view picture_rows;
};

/// What to make of the logits of one row.
struct readout {
  /// Rows count through the tokens of all segments, in order.
  std::uint32_t row = 0;
  const sampling_params* sampling = nullptr;
  /// The sequence up to and including this row's token. Its size is the position being drawn.
  std::span<const token_id> history;
  /// How much of `history` is prompt.
  std::uint32_t prompt_tokens = 0;
  /// Present: score this token instead of drawing one.
  std::optional<token_id> given;
  std::optional<std::uint32_t> top_logprobs;
  /// May be null. No two readouts of a step have the same.
  token_guide* guide = nullptr;

  /// Empty: any may be drawn. Ask once the device is busy, since it takes some time.
  [[nodiscard]] token_mask allowed_tokens() const {
    return guide != nullptr ? guide->allowed_after(history.subspan(prompt_tokens)) : token_mask();
  }
};

/// One step's work. It owns nothing that it points to; all of that outlives the step.
struct step_batch {
  std::vector<segment> segments;
  /// By ascending row.
  std::vector<readout> readouts;
};

} // namespace troupe::engine
