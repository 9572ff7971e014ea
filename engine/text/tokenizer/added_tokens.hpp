#pragma once

#include <bitset>
#include <string>
#include <string_view>
#include <vector>

#include "engine/text/tokenizer/pre_tokenizer.hpp"
#include "engine/types/ids.hpp"

namespace troupe::engine {

/// A token that is found in the text as a whole, before the text is cut into words.
struct added_token {
  std::string content;
  token_id id = 0;
  /// Counts only where no word character touches it.
  bool single_word = false;
  /// Takes the white space on that side with it.
  bool strips_left = false;
  bool strips_right = false;
};

class added_token_finder {
public:
  added_token_finder() = default;
  explicit added_token_finder(std::vector<added_token> tokens);

  /// In the order of the text, appends the tokens found to `out` and hands what lies between them
  /// to `sink`. The leftmost token wins, and the longest among those.
  void split(text_piece piece, std::vector<token_id>& out, const piece_sink& sink) const;

private:
  [[nodiscard]] const added_token* longest_at_start(std::string_view text) const;

  /// Sorted by content.
  std::vector<added_token> tokens_;
  std::bitset<256> first_bytes_;
};

} // namespace troupe::engine
