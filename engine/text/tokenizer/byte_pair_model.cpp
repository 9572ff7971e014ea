#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include <fmt/core.h>

#include "engine/text/tokenizer/word_model.hpp"
#include "engine/text/unicode.hpp"
#include "engine/types/model_source.hpp"

namespace troupe::engine {
namespace {

constexpr std::uint32_t none = std::numeric_limits<std::uint32_t>::max();

struct merge {
  token_id left = 0;
  token_id right = 0;
  /// Lower merges first. `none` marks a free slot, and so a pair that does not merge.
  std::uint32_t rank = none;
  token_id result = 0;
};

/// Merges by pair, with linear probing over a power of two that is at most half full.
class merge_table {
public:
  explicit merge_table(std::size_t count) : slots_(std::bit_ceil(2 * count + 1)) {}

  void add(const merge& rule) { slots_[slot_of(rule.left, rule.right)] = rule; }

  [[nodiscard]] const merge& find(token_id left, token_id right) const {
    return slots_[slot_of(left, right)];
  }

private:
  [[nodiscard]] std::size_t slot_of(token_id left, token_id right) const {
    constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    const auto pair = (static_cast<std::uint64_t>(left) << 22U) | static_cast<std::uint64_t>(right);
    const std::size_t mask = slots_.size() - 1;
    std::size_t slot = ((pair * golden_ratio) >> 36U) & mask;
    while (slots_[slot].rank != none &&
           (slots_[slot].left != left || slots_[slot].right != right)) {
      slot = (slot + 1) & mask;
    }
    return slot;
  }

  std::vector<merge> slots_;
};

/// One word as a linked list of tokens, which shrinks as its best pair is merged again and again.
class word_merger {
public:
  void add(token_id token) {
    const auto index = static_cast<std::uint32_t>(symbols_.size());
    symbols_.push_back(
        {.token = token, .previous = index == 0 ? none : index - 1, .next = index + 1});
  }

  /// Appends the merged word to `out`, and leaves this empty for the next.
  void finish(const merge_table& merges, std::vector<token_id>& out) {
    for (std::uint32_t index = 0; index < symbols_.size(); ++index) {
      propose(merges, index);
    }
    while (!queue_.empty()) {
      std::ranges::pop_heap(queue_, std::greater());
      const auto rank = static_cast<std::uint32_t>(queue_.back() >> 32U);
      const auto index = static_cast<std::uint32_t>(queue_.back());
      queue_.pop_back();
      if (symbols_[index].rank == rank) {
        join(merges, index);
      }
    }
    for (std::uint32_t index = 0; index < symbols_.size(); index = symbols_[index].next) {
      out.push_back(symbols_[index].token);
    }
    symbols_.clear();
  }

private:
  struct symbol {
    token_id token = 0;
    std::uint32_t previous = none;
    /// The count of symbols, for the last.
    std::uint32_t next = 0;
    /// Of the merge with the next symbol. A queue entry of another rank is stale.
    std::uint32_t rank = none;
    token_id result = 0;
  };

  void propose(const merge_table& merges, std::uint32_t index) {
    symbol& left = symbols_[index];
    left.rank = none;
    if (left.next == symbols_.size()) {
      return;
    }
    const merge& rule = merges.find(left.token, symbols_[left.next].token);
    if (rule.rank != none) {
      left.rank = rule.rank;
      left.result = rule.result;
      queue_.push_back((std::uint64_t{rule.rank} << 32U) | index);
      std::ranges::push_heap(queue_, std::greater());
    }
  }

  void join(const merge_table& merges, std::uint32_t index) {
    symbol& left = symbols_[index];
    symbol& right = symbols_[left.next];
    left.token = left.result;
    left.next = right.next;
    right.rank = none;
    if (left.next < symbols_.size()) {
      symbols_[left.next].previous = index;
    }
    propose(merges, index);
    if (left.previous != none) {
      propose(merges, left.previous);
    }
  }

  std::vector<symbol> symbols_;
  /// A heap of rank above index: the best merge first, and the leftmost among equals.
  std::vector<std::uint64_t> queue_;
};

/// Files write a merge as "left right" or as ["left", "right"].
std::array<std::string_view, 2> read_pair(json_node entry) {
  std::array<std::string_view, 2> pair;
  if (entry.is_text()) {
    const std::string_view text = entry.text();
    if (const auto space = text.find(' '); space != std::string_view::npos) {
      return {text.substr(0, space), text.substr(space + 1)};
    }
  } else {
    std::size_t count = 0;
    entry.each_item([&](json_node part) { pair[count++ % 2] = part.text(); });
    if (count == 2) {
      return pair;
    }
  }
  throw model_error("each of \"merges\" must have two parts");
}

merge_table read_merges(json_node entries, const vocabulary& tokens) {
  std::size_t count = 0;
  entries.each_item([&](json_node) { ++count; });
  merge_table merges(count);
  std::uint32_t rank = 0;
  std::string joined;
  entries.each_item([&](json_node entry) {
    const auto pair = read_pair(entry);
    const auto left = tokens.find(pair[0]);
    const auto right = tokens.find(pair[1]);
    const auto result = tokens.find(joined.assign(pair[0]).append(pair[1]));
    if (!left || !right || !result) {
      throw model_error(fmt::format("merge {} uses a token that the vocabulary lacks", rank));
    }
    merges.add({.left = *left, .right = *right, .rank = rank++, .result = *result});
  });
  return merges;
}

class byte_pair_model final : public word_model {
public:
  explicit byte_pair_model(json_node model)
      : tokens_(model.at("vocab")),
        merges_(read_merges(model.at("merges"), tokens_)),
        ignore_merges_(model.flag("ignore_merges", false)),
        fuse_unknown_(model.flag("fuse_unk", false)) {
    if (const auto name = model.find("unk_token")) {
      unknown_ = tokens_.find(name->text());
    }
    for (char32_t code = 0; code < common_characters_.size(); ++code) {
      std::string spelling;
      unicode::append(spelling, code);
      common_characters_[code] = tokens_.find(spelling);
    }
    if (model.flag("byte_fallback", false)) {
      for (std::size_t byte = 0; byte < fallback_bytes_.size(); ++byte) {
        fallback_bytes_[byte] = tokens_.find(fmt::format("<0x{:02X}>", byte));
      }
    }
  }

  [[nodiscard]] std::function<void(std::string_view)> encoder(
      std::vector<token_id>& out) const override {
    return [this, &out, merger = word_merger()](std::string_view word) mutable {
      if (const auto whole = ignore_merges_ ? tokens_.find(word) : std::nullopt) {
        out.push_back(*whole);
        return;
      }
      spell_out(word, merger);
      merger.finish(merges_, out);
    };
  }

  [[nodiscard]] const vocabulary& tokens() const override { return tokens_; }

private:
  /// A character without a token, fallback bytes or an unknown token is dropped.
  void spell_out(std::string_view word, word_merger& merger) const {
    bool after_unknown = false;
    while (!word.empty()) {
      const unicode::character next = unicode::first_character(word);
      const std::string_view spelling = word.substr(0, next.size);
      word.remove_prefix(next.size);
      const auto token = next.code < common_characters_.size() ? common_characters_[next.code]
                                                               : tokens_.find(spelling);
      if (token) {
        merger.add(*token);
      }
      const bool is_unknown = !token && !spell_as_bytes(spelling, merger);
      const bool is_fused = fuse_unknown_ && after_unknown;
      if (is_unknown && unknown_ && !is_fused) {
        merger.add(*unknown_);
      }
      after_unknown = is_unknown;
    }
  }

  bool spell_as_bytes(std::string_view character, word_merger& merger) const {
    const auto token_of = [this](char byte) {
      return fallback_bytes_[static_cast<std::uint8_t>(byte)];
    };
    if (!std::ranges::all_of(character, [&](char byte) { return token_of(byte).has_value(); })) {
      return false;
    }
    for (const char byte : character) {
      merger.add(token_of(byte).value_or(0));
    }
    return true;
  }

  vocabulary tokens_;
  merge_table merges_;
  bool ignore_merges_;
  bool fuse_unknown_;
  std::optional<token_id> unknown_;
  /// Every character of one or two bytes, which covers the byte-level alphabet.
  std::array<std::optional<token_id>, 0x800> common_characters_;
  std::array<std::optional<token_id>, 0x100> fallback_bytes_;
};

} // namespace

std::unique_ptr<word_model> read_byte_pair_model(json_node model) {
  for (const std::string_view affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (const auto text = model.find(affix); text && !text->text().empty()) {
      json_node::refuse(affix, text->text(), "none");
    }
  }
  if (const auto dropout = model.find("dropout"); dropout && dropout->number() != 0) {
    json_node::refuse("dropout", fmt::format("{}", dropout->number()), "none");
  }
  return std::make_unique<byte_pair_model>(model);
}

} // namespace troupe::engine
