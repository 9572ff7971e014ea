#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/text/chat_template.hpp"
#include "engine/text/tokenizer/tokenizer.hpp"
#include "engine/types/model_source.hpp"
#include "engine/types/sequence.hpp"

namespace troupe::engine {

/// What `generation_config.json` asks for where a request is silent.
struct generation_defaults {
  /// Only temperature, top_k, top_p, min_p and the penalties can differ from their own defaults.
  sampling_params sampling;
  std::optional<std::uint32_t> max_tokens;
};

/// All that an ingress needs of a model to turn requests into tokens and tokens into text.
/// Immutable: any thread may use one.
class text_model {
public:
  /// Throws `model_error`. A chat template that is missing or does not parse only rules out chat.
  explicit text_model(const model_source& source);

  [[nodiscard]] const engine::tokenizer& tokenizer() const { return tokenizer_; }

  /// Absent if the model can chat. Otherwise one line for the user, with the way out.
  [[nodiscard]] const std::optional<std::string>& why_no_chat() const { return why_no_chat_; }

  /// Throws `text_error`, with `why_no_chat` if there is one. Start tokens are the template's to
  /// write, so the result is to be encoded with `framing::none`.
  [[nodiscard]] std::string render_chat(const chat_input& chat) const;

  [[nodiscard]] const chat_habits& habits() const { return habits_; }

  /// The special tokens among `marks::all`.
  [[nodiscard]] const std::vector<token_id>& mark_tokens() const { return mark_tokens_; }

  /// Every end token that the config, the generation config or the tokenizer names, ascending.
  [[nodiscard]] const std::vector<token_id>& end_tokens() const { return end_tokens_; }

  /// What stands in for an empty prompt, if the model names one.
  [[nodiscard]] std::optional<token_id> start_token() const { return start_token_; }

  [[nodiscard]] const generation_defaults& defaults() const { return defaults_; }

  /// The model's count of token ids, and the bound on those in a prompt. It may be more or less
  /// than the tokenizer's.
  [[nodiscard]] std::uint32_t vocabulary_size() const { return vocabulary_size_; }

private:
  engine::tokenizer tokenizer_;
  std::optional<chat_template> chat_template_;
  std::optional<std::string> why_no_chat_;
  chat_habits habits_;
  std::vector<token_id> mark_tokens_;
  std::vector<token_id> end_tokens_;
  std::optional<token_id> start_token_;
  generation_defaults defaults_;
  std::uint32_t vocabulary_size_ = 0;
};

} // namespace troupe::engine
