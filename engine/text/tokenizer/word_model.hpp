#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "engine/text/tokenizer/json_node.hpp"
#include "engine/text/tokenizer/vocabulary.hpp"

namespace troupe::engine {

/// The stage of a tokenizer that cuts each word into tokens of its vocabulary.
class word_model {
public:
  word_model() = default;
  word_model(const word_model&) = delete;
  word_model& operator=(const word_model&) = delete;
  virtual ~word_model() = default;

  /// A function that appends a word's tokens to `out`. It holds the scratch memory for one text.
  [[nodiscard]] virtual std::function<void(std::string_view)> encoder(
      std::vector<token_id>& out) const = 0;

  [[nodiscard]] virtual const vocabulary& tokens() const = 0;
};

/// Byte-pair encoding. A word of n characters takes O(n log n).
std::unique_ptr<word_model> read_byte_pair_model(json_node model);

/// BERT's: the longest token that fits, again and again.
std::unique_ptr<word_model> read_word_piece_model(json_node model);

/// SentencePiece's: the cut whose tokens' scores have the highest sum.
std::unique_ptr<word_model> read_unigram_model(json_node model);

} // namespace troupe::engine
