#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/text/tokenizer/json_node.hpp"
#include "engine/types/ids.hpp"

namespace troupe::engine {

/// A string for each token id, all in one block of memory.
class token_strings {
public:
  void set(token_id token, std::string_view text);

  /// Empty for an id that was never set.
  [[nodiscard]] std::string_view operator[](token_id token) const {
    if (static_cast<std::size_t>(token) >= extents_.size()) {
      return {};
    }
    const extent where = extents_[token];
    return {&characters_[where.offset], where.size};
  }

  [[nodiscard]] token_id size() const { return static_cast<token_id>(extents_.size()); }

  /// In bytes.
  [[nodiscard]] std::size_t longest() const { return longest_; }

private:
  struct extent {
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
  };

  std::string characters_;
  std::vector<extent> extents_;
  std::size_t longest_ = 0;
};

/// Token spellings, found by id or by text.
class vocabulary {
public:
  /// From an object of ids by spelling.
  explicit vocabulary(json_node ids);
  /// Of two tokens with one spelling, the later is found.
  explicit vocabulary(token_strings spellings);

  [[nodiscard]] std::optional<token_id> find(std::string_view spelling) const;
  [[nodiscard]] const token_strings& spellings() const { return spellings_; }

private:
  /// Where `spelling` is, or else the free slot where it belongs.
  [[nodiscard]] std::size_t slot_of(std::string_view spelling) const;

  token_strings spellings_;
  /// Linear probing over a power of two, at most half full.
  std::vector<std::optional<token_id>> slots_;
};

} // namespace troupe::engine
