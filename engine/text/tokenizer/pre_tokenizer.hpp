#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "engine/text/tokenizer/json_node.hpp"

namespace troupe::engine {

/// A stretch of the text being encoded. It lasts only for the call that it is passed to.
struct text_piece {
  std::string_view text;
  /// Nothing of the whole text comes before it.
  bool is_first = true;

  [[nodiscard]] text_piece part(std::size_t begin, std::size_t end) const {
    return {.text = text.substr(begin, end - begin), .is_first = is_first && begin == 0};
  }
};

using piece_sink = std::function<void(text_piece)>;

/// The stage of a tokenizer that cuts a piece into words, spelled as its vocabulary spells them.
/// Neither pieces nor words are empty.
using pre_tokenizer = std::function<void(text_piece, const piece_sink&)>;

pre_tokenizer read_pre_tokenizer(std::optional<json_node> description);

/// Which pieces a Metaspace stage starts with its space marker.
enum class prepend_scheme : std::uint8_t { always, first, never };

prepend_scheme read_prepend_scheme(json_node metaspace);

} // namespace troupe::engine
