#include "engine/grammar/grammars.hpp"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <utility>
#include <variant>
#include <vector>

#include <xgrammar/xgrammar.h>
#include <array>
#include <atomic>

namespace troupe::engine {
namespace {

/// XGrammar warns when it passes over a constraint.
std::string& first_warning() {
  thread_local std::string warning;
  return warning;
}

template <class Value, class... Errors>
Value value_in(std::variant<Value, std::variant<Errors...>> result) {
  if (const auto* errors = std::get_if<1>(&result)) {
    throw grammar_error(
        std::visit([](const auto& error) { return std::string(error.what()); }, *errors));
  }
  return std::get<0>(std::move(result));
}

std::chrono::nanoseconds thread_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

class grammar_guide final : public token_guide {
public:
  explicit grammar_guide(const xgrammar::CompiledGrammar& grammar)
      : matcher_(grammar), texts_(grammar.GetTokenizerInfo().GetDecodedVocab()) {}

  token_mask allowed_after(std::span<const token_id> output) override {
    if (!has_given_up_ && (mask_.empty() || output.size() > followed_)) {
      const auto began = thread_time();
      credit_ += credit_per_token * (output.size() - followed_);
      const bool can_go_on = follow(output);
      credit_ = std::min<std::chrono::nanoseconds>(credit_ - (thread_time() - began), most_credit);
      has_given_up_ = !can_go_on || credit_.count() < 0;
    }
    return has_given_up_ ? token_mask() : mask_;
  }

  [[nodiscard]] bool has_given_up() const override { return has_given_up_; }

private:
  /// Every stream of the step waits for this one's mask.
  static constexpr std::chrono::milliseconds credit_per_token{25};
  static constexpr std::chrono::seconds most_credit{1};

  bool follow(std::span<const token_id> output) {
    mask_.resize(mask_words(texts_.size()));
    auto words = static_cast<std::int64_t>(mask_.size());
    DLTensor tensor{.data = mask_.data(),
                    .device = {kDLCPU, 0},
                    .ndim = 1,
                    .dtype = xgrammar::GetBitmaskDLType(),
                    .shape = &words};
    try {
      for (; followed_ < output.size(); ++followed_) {
        if (!matcher_.AcceptToken(output[followed_])) {
          return false;
        }
      }
      matcher_.FillNextTokenBitmask(&tensor);
    } catch (const std::runtime_error&) {
      return false;
    }
    if (const std::size_t in_last_word = texts_.size() % tokens_per_mask_word; in_last_word > 0) {
      mask_.back() &= (1U << in_last_word) - 1;
    }
    if (!output.empty() && !texts_[output.back()].empty()) {
      keep_utf8_after(texts_[output.back()].back());
    }
    return std::ranges::any_of(mask_, [](std::uint32_t word) { return word != 0; });
  }

  /// XGrammar takes surrogates and overlong forms for characters. Each would reach the client as
  /// several U+FFFD.
  void keep_utf8_after(unsigned char lead) {
    static constexpr std::array<std::array<unsigned char, 3>, 4> second_bytes{
        {{0xE0, 0xA0, 0xBF}, {0xED, 0x80, 0x9F}, {0xF0, 0x90, 0xBF}, {0xF4, 0x80, 0x8F}}};
    const auto* rule = std::ranges::find(second_bytes, lead, [](auto row) { return row[0]; });
    if (rule == second_bytes.end()) {
      return;
    }
    const auto [first, least, most] = *rule;
    for (std::size_t token = 0; token < texts_.size(); ++token) {
      if (const auto next = static_cast<unsigned char>(texts_[token][0]);
          next < least || next > most) {
        mask_[token / tokens_per_mask_word] &= ~(1U << (token % tokens_per_mask_word));
      }
    }
  }

  xgrammar::GrammarMatcher matcher_;
  /// By token. The matcher keeps them alive.
  const std::vector<std::string>& texts_;
  std::size_t followed_ = 0;
  std::vector<std::uint32_t> mask_;
  std::chrono::nanoseconds credit_ = most_credit;
  std::atomic<bool> has_given_up_ = false;
};

/// In a string with a bound on its length, XGrammar lets in control characters, which JSON does
/// not. This widens the last range of that negated class, `[^"\\\r\n]`, to all of them.
xgrammar::Grammar without_control_characters(const xgrammar::Grammar& grammar) {
  constexpr std::string_view lax = ",1,34,34,92,92,13,13,10,10";
  constexpr std::string_view strict = ",1,34,34,92,92,13,13,0,31";
  std::string rules = grammar.SerializeJSON();
  for (auto at = rules.find(lax); at != std::string::npos; at = rules.find(lax, at)) {
    rules.replace(at, lax.size(), strict);
  }
  return value_in(xgrammar::Grammar::DeserializeJSON(rules));
}

} // namespace

struct grammar_compiler::state {
  xgrammar::TokenizerInfo tokens;
  /// Without its cache, which prints a grammar and reads it back, and so takes "°C" for U+0B0C.
  xgrammar::GrammarCompiler compiler{tokens, 1, false};
};

grammar_compiler::grammar_compiler(const text_model& model) {
  if (model.end_tokens().empty()) {
    throw grammar_error("this model names no end token");
  }
  // A token without text is never allowed.
  std::vector<std::string> texts(model.vocabulary_size());
  for (token_id token = 0; std::cmp_less(token, texts.size()); ++token) {
    const auto is_never_utf8 = [](unsigned char byte) {
      return byte > 0xF4 || (byte & 0xFEU) == 0xC0;
    };
    if (!model.tokenizer().is_special(token) &&
        std::ranges::none_of(model.tokenizer().bytes(token), is_never_utf8)) {
      texts[token] = model.tokenizer().bytes(token);
    }
  }
  for (const token_id token : model.mark_tokens()) {
    if (std::cmp_less(token, texts.size())) {
      texts[token] = model.tokenizer().spelling(token);
    }
  }
  state_ = std::make_shared<state>(xgrammar::TokenizerInfo(
      texts, xgrammar::VocabType::RAW, static_cast<int>(texts.size()), model.end_tokens()));
}

grammar_compiler::grammar_compiler(const std::string& vocabulary)
    : state_(
          std::make_shared<state>(value_in(xgrammar::TokenizerInfo::DeserializeJSON(vocabulary)))) {
}

std::string grammar_compiler::vocabulary() const {
  return state_->tokens.SerializeJSON();
}

loaded_grammar grammar_compiler::compile(const std::string& grammar) {
  first_warning().clear();
  try {
    const auto rules = value_in(xgrammar::Grammar::FromStructuralTag(grammar));
    if (!first_warning().empty()) {
      throw grammar_error(first_warning());
    }
    const auto compiled = state_->compiler.CompileGrammar(without_control_characters(rules));
    return {[compiled] { return std::make_shared<grammar_guide>(compiled); },
            compiled.MemorySizeBytes()};
  } catch (const std::runtime_error& error) {
    throw grammar_error(error.what());
  }
}

} // namespace troupe::engine

// XGrammar is built to call these, so that no client's text reaches the log.
// NOLINTBEGIN(readability-identifier-naming)
namespace xgrammar {

[[noreturn]] void LogFatalImpl(const std::string& /*file*/, int /*line*/,
                               const std::string& message) {
  throw troupe::engine::grammar_error(message);
}

void LogMessageImpl(const std::string& /*file*/, int /*line*/, int /*level*/,
                    const std::string& message) {
  if (std::string& warning = troupe::engine::first_warning(); warning.empty()) {
    warning = message;
  }
}

} // namespace xgrammar
// NOLINTEND(readability-identifier-naming)
