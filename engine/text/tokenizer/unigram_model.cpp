#include <algorithm>
#include <cstddef>
#include <limits>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "engine/text/text_error.hpp"
#include "engine/text/tokenizer/word_model.hpp"
#include "engine/text/unicode.hpp"
#include "engine/types/model_source.hpp"

namespace troupe::engine {
namespace {

/// The last token of the best cut of a word's bytes up to some offset.
struct best_cut {
  double score = -std::numeric_limits<double>::infinity();
  std::size_t begin = 0;
  /// Absent for a character that has no token.
  std::optional<token_id> token;
};

class unigram_model final : public word_model {
public:
  unigram_model(json_node model, token_strings spellings, std::vector<double> scores)
      : tokens_(std::move(spellings)),
        scores_(std::move(scores)),
        unknown_score_(std::ranges::min(scores_) - unknown_penalty),
        longest_token_(tokens_.spellings().longest()),
        falls_back_to_bytes_(model.flag("byte_fallback", false)) {
    if (const auto id = model.find("unk_id")) {
      unknown_ = id->token();
      if (std::cmp_greater_equal(*unknown_, scores_.size())) {
        throw model_error(fmt::format("unk_id is {}, and the vocabulary has {} tokens", *unknown_,
                                      scores_.size()));
      }
    }
  }

  [[nodiscard]] std::function<void(std::string_view)> encoder(
      std::vector<token_id>& out) const override {
    return [this, &out, cuts = std::vector<best_cut>()](std::string_view word) mutable {
      find_cuts(word, cuts);
      const auto before = std::ssize(out);
      add_backwards(word, cuts, out);
      std::reverse(out.begin() + before, out.end());
    };
  }

  [[nodiscard]] const vocabulary& tokens() const override { return tokens_; }

private:
  /// SentencePiece's, below the score of the rarest token.
  static constexpr double unknown_penalty = 10;

  /// Viterbi's search. Of equal cuts, the one whose last token begins first stands.
  void find_cuts(std::string_view word, std::vector<best_cut>& cuts) const {
    cuts.assign(word.size() + 1, {});
    cuts[0].score = 0;
    for (std::size_t begin = 0; begin < word.size();) {
      const std::string_view rest = word.substr(begin);
      const auto offer = [&](std::size_t size, std::optional<token_id> token) {
        const double score = cuts[begin].score + (token ? scores_[*token] : unknown_score_);
        if (score > cuts[begin + size].score) {
          cuts[begin + size] = {.score = score, .begin = begin, .token = token};
        }
      };
      const std::size_t first = unicode::first_character(rest).size;
      offer(first, tokens_.find(rest.substr(0, first)));
      for (std::size_t size = first + 1; size <= std::min(rest.size(), longest_token_); ++size) {
        const bool is_whole = size == rest.size() || unicode::starts_character(rest[size]);
        if (const auto token = is_whole ? tokens_.find(rest.substr(0, size)) : std::nullopt) {
          offer(size, token);
        }
      }
      begin += first;
    }
  }

  void add_backwards(std::string_view word, const std::vector<best_cut>& cuts,
                     std::vector<token_id>& out) const {
    const auto is_unknown = [&](std::size_t end) {
      return !cuts[end].token || cuts[end].token == unknown_;
    };
    for (std::size_t end = word.size(); end > 0;) {
      std::size_t begin = cuts[end].begin;
      while (is_unknown(end) && begin > 0 && is_unknown(begin)) {
        begin = cuts[begin].begin;
      }
      if (const auto token = cuts[end].token; token && begin == cuts[end].begin) {
        out.push_back(*token);
      } else {
        add_unknown_backwards(word.substr(begin, end - begin), out);
      }
      end = begin;
    }
  }

  void add_unknown_backwards(std::string_view run, std::vector<token_id>& out) const {
    const std::size_t before = out.size();
    for (auto byte = run.rbegin(); falls_back_to_bytes_ && byte != run.rend(); ++byte) {
      if (const auto token = tokens_.find(fmt::format("<0x{:02X}>", std::uint8_t(*byte)))) {
        out.push_back(*token);
      }
    }
    if (out.size() - before == run.size()) {
      return;
    }
    if (!unknown_) {
      throw text_error(fmt::format("the model has no token for U+{:04X}; leave that character out",
                                   static_cast<std::uint32_t>(unicode::first_character(run).code)));
    }
    out.resize(before);
    out.push_back(*unknown_);
  }

  vocabulary tokens_;
  /// By id: the logarithm of each token's probability.
  std::vector<double> scores_;
  double unknown_score_;
  std::size_t longest_token_;
  bool falls_back_to_bytes_;
  std::optional<token_id> unknown_;
};

} // namespace

std::unique_ptr<word_model> read_unigram_model(json_node model) {
  token_strings spellings;
  std::vector<double> scores;
  model.at("vocab").each_item([&](json_node entry) {
    spellings.set(static_cast<token_id>(scores.size()), entry.item(0).text());
    scores.push_back(entry.item(1).number());
  });
  if (scores.empty()) {
    throw model_error("the vocabulary is empty");
  }
  return std::make_unique<unigram_model>(model, std::move(spellings), std::move(scores));
}

} // namespace troupe::engine
