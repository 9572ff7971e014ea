#include "engine/text/incremental_decoder.hpp"

#include <algorithm>
#include <utility>

#include "engine/text/tokenizer/decoding_rules.hpp"
#include "engine/text/unicode.hpp"

namespace troupe::engine {

incremental_decoder::incremental_decoder(tokenizer source, special_tokens specials,
                                         std::span<const token_id> prompt)
    : tokenizer_(std::move(source)),
      specials_(specials),
      at_start_(std::ranges::all_of(prompt, [this](token_id token) { return is_silent(token); })) {}

std::string incremental_decoder::push(token_id token) {
  if (is_silent(token)) {
    return {};
  }
  if (std::exchange(at_start_, false)) {
    pending_ += tokenizer_.decoding().opening_bytes(tokenizer_.spelling(token));
  } else {
    pending_ += tokenizer_.bytes(token);
  }
  return take_characters(false);
}

std::string incremental_decoder::finish() {
  return take_characters(true);
}

bool incremental_decoder::is_silent(token_id token) const {
  return tokenizer_.spelling(token).empty() ||
         (specials_ == special_tokens::skip && tokenizer_.is_special(token));
}

std::string incremental_decoder::take_characters(bool at_end) {
  std::string text;
  std::string_view rest = pending_;
  while (!rest.empty()) {
    const unicode::character next = unicode::first_character(rest);
    if (next.state == unicode::reading::whole) {
      text += rest.substr(0, next.size);
      rest.remove_prefix(next.size);
    } else if (next.state == unicode::reading::invalid || at_end) {
      // SentencePiece replaces each stray byte, and byte-level models each broken character.
      text += unicode::replacement;
      rest.remove_prefix(tokenizer_.decoding().byte_fallback ? 1 : next.size);
    } else {
      break;
    }
  }
  pending_.erase(0, pending_.size() - rest.size());
  return text;
}

} // namespace troupe::engine
