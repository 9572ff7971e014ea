#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/text/tokenizer/json_node.hpp"
#include "engine/types/ids.hpp"

namespace troupe::engine {

struct typed_tokens {
  std::vector<token_id> ids;
  /// BERT's `token_type_ids`, one for each id.
  std::vector<std::uint8_t> types;
};

/// The order of special tokens and texts in a model's input.
struct text_frame {
  enum class filling : std::uint8_t { special, first_text, second_text };

  struct slot {
    filling holds = filling::special;
    /// If it holds a special one.
    token_id token = 0;
    std::uint8_t type = 0;
  };

  [[nodiscard]] typed_tokens around(std::span<const token_id> first,
                                    std::span<const token_id> second = {}) const;
  [[nodiscard]] std::size_t count(filling wanted) const;

  std::vector<slot> slots;
};

/// A tokenizer's post-processor.
struct text_frames {
  explicit text_frames(std::optional<json_node> description);

  text_frame single;
  text_frame pair;
};

} // namespace troupe::engine
