#include <algorithm>
#include <cstddef>
#include <string>

#include <fmt/core.h>

#include "engine/model/refusal.hpp"
#include "engine/text/tokenizer/word_model.hpp"
#include "engine/text/unicode.hpp"
#include "engine/types/model_source.hpp"

namespace troupe::engine {
namespace {

class word_piece_model final : public word_model {
public:
  explicit word_piece_model(json_node model)
      : tokens_(model.at("vocab")),
        continuation_(model.at("continuing_subword_prefix").text()),
        max_word_characters_(model.at("max_input_chars_per_word").number()),
        longest_token_(tokens_.spellings().longest()) {
    const std::string_view spelling = model.at("unk_token").text();
    const auto unknown = tokens_.find(spelling);
    if (!unknown) {
      throw model_error(
          fmt::format("the vocabulary lacks its unk_token \"{}\"", abridged(spelling)));
    }
    unknown_ = *unknown;
  }

  [[nodiscard]] std::function<void(std::string_view)> encoder(
      std::vector<token_id>& out) const override {
    return [this, &out, candidate = std::string()](std::string_view word) mutable {
      const std::size_t before = out.size();
      if (is_too_long(word) || !add_pieces(word, candidate, out)) {
        out.resize(before);
        out.push_back(unknown_);
      }
    };
  }

  [[nodiscard]] const vocabulary& tokens() const override { return tokens_; }

private:
  [[nodiscard]] bool is_too_long(std::string_view word) const {
    return static_cast<double>(unicode::count_characters(word)) > max_word_characters_;
  }

  /// False if some part of the word has no token.
  bool add_pieces(std::string_view word, std::string& candidate, std::vector<token_id>& out) const {
    for (std::string_view prefix; !word.empty(); prefix = continuation_) {
      // A candidate that ends inside a character equals no token, so bytes may go one by one.
      candidate.assign(prefix).append(word.substr(0, longest_token_));
      auto token = tokens_.find(candidate);
      while (!token && candidate.size() > prefix.size() + 1) {
        candidate.pop_back();
        token = tokens_.find(candidate);
      }
      if (!token) {
        return false;
      }
      out.push_back(*token);
      word.remove_prefix(candidate.size() - prefix.size());
    }
    return true;
  }

  vocabulary tokens_;
  std::string continuation_;
  double max_word_characters_;
  std::size_t longest_token_;
  token_id unknown_ = 0;
};

} // namespace

std::unique_ptr<word_model> read_word_piece_model(json_node model) {
  return std::make_unique<word_piece_model>(model);
}

} // namespace troupe::engine
