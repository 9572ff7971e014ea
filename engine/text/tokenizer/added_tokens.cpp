#include "engine/text/tokenizer/added_tokens.hpp"

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "engine/text/unicode.hpp"

namespace troupe::engine {
namespace {

bool touches_word(std::string_view before, std::string_view after) {
  return (!before.empty() && unicode::is_word(unicode::last_character(before).code)) ||
         (!after.empty() && unicode::is_word(unicode::first_character(after).code));
}

} // namespace

added_token_finder::added_token_finder(std::vector<added_token> tokens)
    : tokens_(std::move(tokens)) {
  std::erase_if(tokens_, [](const added_token& token) { return token.content.empty(); });
  std::ranges::stable_sort(tokens_, {}, &added_token::content);
  for (const added_token& token : tokens_) {
    first_bytes_.set(static_cast<std::uint8_t>(token.content.front()));
  }
}

void added_token_finder::split(text_piece piece, std::vector<token_id>& out,
                               const piece_sink& sink) const {
  const std::string_view text = piece.text;
  std::size_t done = 0;
  for (std::size_t offset = 0; offset < text.size();) {
    const bool may_start = first_bytes_[static_cast<std::uint8_t>(text[offset])];
    const added_token* token = may_start ? longest_at_start(text.substr(offset)) : nullptr;
    if (token == nullptr) {
      ++offset;
      continue;
    }
    std::size_t begin = offset;
    offset += token->content.size();
    if (token->single_word && touches_word(text.substr(0, begin), text.substr(offset))) {
      continue;
    }
    if (token->strips_left) {
      begin =
          done + unicode::trim_end(text.substr(done, begin - done), unicode::is_white_space).size();
    }
    if (token->strips_right) {
      offset =
          text.size() - unicode::trim_start(text.substr(offset), unicode::is_white_space).size();
    }
    if (done < begin) {
      sink(piece.part(done, begin));
    }
    out.push_back(token->id);
    done = offset;
  }
  if (done < text.size()) {
    sink(piece.part(done, text.size()));
  }
}

const added_token* added_token_finder::longest_at_start(std::string_view text) const {
  const added_token* longest = nullptr;
  // The candidates agree with the text up to `depth` and are longer, so one that ends comes first.
  std::span<const added_token> candidates = tokens_;
  for (std::size_t depth = 0; depth < text.size() && !candidates.empty(); ++depth) {
    const auto byte_at_depth = [depth](const added_token& token) {
      return static_cast<std::uint8_t>(token.content[depth]);
    };
    const auto wanted = static_cast<std::uint8_t>(text[depth]);
    const auto first = std::ranges::lower_bound(candidates, wanted, {}, byte_at_depth);
    candidates = {first, std::ranges::upper_bound(candidates, wanted, {}, byte_at_depth)};
    while (!candidates.empty() && candidates.front().content.size() == depth + 1) {
      longest = &candidates.front();
      candidates = candidates.subspan(1);
    }
  }
  return longest;
}

} // namespace troupe::engine
