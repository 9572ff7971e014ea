#pragma once

#include <span>
#include <string>

#include "engine/text/tokenizer/tokenizer.hpp"

namespace troupe::engine {

/// Turns one stream's tokens into text as they come. Each piece is valid UTF-8, and without a
/// prompt the pieces join to exactly `tokenizer::decode` of the same tokens.
class incremental_decoder {
public:
  /// The text goes on from `prompt`. That matters to SentencePiece-style models, which drop the
  /// space before a text's first word but not before a later one.
  incremental_decoder(tokenizer source, special_tokens specials,
                      std::span<const token_id> prompt = {});

  /// The characters that `token` completes, which may be none.
  [[nodiscard]] std::string push(token_id token);

  /// Ends the stream. A character that was cut short becomes U+FFFD.
  [[nodiscard]] std::string finish();

private:
  [[nodiscard]] bool is_silent(token_id token) const;
  [[nodiscard]] std::string take_characters(bool at_end);

  tokenizer tokenizer_;
  special_tokens specials_;
  bool at_start_ = true;
  /// Between calls, at most the first three bytes of one character.
  std::string pending_;
};

} // namespace troupe::engine
