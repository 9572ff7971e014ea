#include "engine/text/tokenizer/vocabulary.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include <fmt/core.h>

#include "engine/types/model_source.hpp"

namespace troupe::engine {
namespace {

token_strings read_spellings(json_node ids) {
  token_strings spellings;
  ids.each_field([&](std::string_view spelling, json_node id) {
    const token_id token = id.token();
    if (!spellings[token].empty()) {
      throw model_error(fmt::format("the vocabulary gives id {} to two tokens", token));
    }
    spellings.set(token, spelling);
  });
  return spellings;
}

} // namespace

void token_strings::set(token_id token, std::string_view text) {
  if (token >= size()) {
    extents_.resize(static_cast<std::size_t>(token) + 1);
  }
  extents_[token] = {.offset = static_cast<std::uint32_t>(characters_.size()),
                     .size = static_cast<std::uint32_t>(text.size())};
  characters_ += text;
  longest_ = std::max(longest_, text.size());
}

vocabulary::vocabulary(json_node ids) : vocabulary(read_spellings(ids)) {}

vocabulary::vocabulary(token_strings spellings) : spellings_(std::move(spellings)) {
  slots_.resize(std::bit_ceil(2 * static_cast<std::size_t>(spellings_.size()) + 1));
  for (token_id token = 0; token < spellings_.size(); ++token) {
    if (!spellings_[token].empty()) {
      slots_[slot_of(spellings_[token])] = token;
    }
  }
}

std::optional<token_id> vocabulary::find(std::string_view spelling) const {
  return slots_[slot_of(spelling)];
}

std::size_t vocabulary::slot_of(std::string_view spelling) const {
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t slot = std::hash<std::string_view>()(spelling) & mask;;
       slot = (slot + 1) & mask) {
    const std::optional<token_id> token = slots_[slot];
    if (!token || spellings_[*token] == spelling) {
      return slot;
    }
  }
}

} // namespace troupe::engine
