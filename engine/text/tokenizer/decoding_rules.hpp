#pragma once

#include <string>
#include <string_view>

#include "engine/text/tokenizer/json_node.hpp"

namespace troupe::engine {

/// A tokenizer's decoder, reduced to what it does to each token alone. That is what lets a stream
/// be decoded token by token; a decoder that cannot be so reduced is refused.
struct decoding_rules {
  static decoding_rules read(json_node description);

  /// What a token of this spelling adds in the middle of a text.
  [[nodiscard]] std::string bytes(std::string_view spelling) const;
  /// What it adds at the start.
  [[nodiscard]] std::string opening_bytes(std::string_view spelling) const;

  /// What the vocabulary writes for a space. Empty if nothing.
  std::string space_marker;
  bool first_token_drops_markers = false;
  bool byte_level = false;
  /// "<0x0A>" stands for that byte.
  bool byte_fallback = false;
  bool text_drops_first_space = false;
};

} // namespace troupe::engine
