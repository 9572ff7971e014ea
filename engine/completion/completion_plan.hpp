#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/completion/picture_prompt.hpp"
#include "engine/completion/reply_splitter.hpp"
#include "engine/text/text_model.hpp"
#include "engine/types/completion_request.hpp"
#include "engine/types/sequence.hpp"
#include "engine/vision/tile_recipe.hpp"

namespace troupe::engine {

/// The most log probabilities, alternatives included, that one request may ask for.
inline constexpr std::uint64_t max_logprob_entries = 4'000'000;

/// A prompt as `echo` repeats it.
struct prompt_echo {
  std::string text;
  /// For each prompt token, the characters of `text` before it. Only with log probabilities.
  std::vector<std::size_t> offsets;
};

struct planned_prompt {
  /// That of the prompt's first choice.
  sequence_request sequence;
  std::optional<prompt_echo> echo;
  /// False for a new chat message, whose first word has no space before it.
  bool continues_text = true;
  reply_markup markup;
  /// Special tokens that are read as text, because the markup or the grammar may have them.
  std::vector<token_id> spelled_specials;
};

/// A request with nothing left open: its tokens, its seed and how to turn its output into text.
struct completion_plan {
  std::vector<planned_prompt> prompts;
  std::uint32_t choices_per_prompt = 1;
  std::vector<std::string> stop_strings;
  special_tokens specials = special_tokens::skip;
};

/// What a plan depends on beside its request and its model.
struct plan_conditions {
  /// Used if the request has no seed.
  std::uint64_t random_seed = 0;
  /// The most tokens that a replica's KV pool holds, if known.
  std::optional<std::uint64_t> pool_tokens;
};

/// Turns requests into tokens for one model. Immutable: any thread may use one. Its calls take time
/// in proportion to the text, and throw `request_error`.
class completion_planner {
public:
  /// With `tiles` it takes pictures, which must have been prepared. Throws `model_error`.
  completion_planner(text_model model, std::uint32_t max_context,
                     std::optional<tile_recipe> tiles = std::nullopt);

  [[nodiscard]] completion_plan plan(const completion_request& request,
                                     const plan_conditions& conditions) const;

  /// Whether or not the result fits the context.
  [[nodiscard]] std::vector<token_id> tokenize(const prompt_source& prompt) const;
  [[nodiscard]] std::string detokenize(std::span<const token_id> tokens) const;

  [[nodiscard]] const text_model& model() const { return model_; }
  [[nodiscard]] const std::optional<tile_recipe>& tiles() const { return tiles_; }
  /// The context that a request can really have.
  [[nodiscard]] std::uint32_t max_context(std::optional<std::uint64_t> pool_tokens) const {
    return std::min<std::uint64_t>(max_context_, pool_tokens.value_or(max_context_));
  }

private:
  struct encoded_prompt {
    std::vector<token_id> tokens;
    /// As in `worded_pictures`.
    std::vector<bool> is_row;
  };

  [[nodiscard]] encoded_prompt encode(const prompt_source& prompt,
                                      std::size_t max_text_bytes) const;
  [[nodiscard]] worded_pictures render(const chat_prompt& chat) const;
  void shape_reply(const completion_request& request, bool is_chat, planned_prompt& planned) const;
  [[nodiscard]] encoded_prompt prompt_tokens(const prompt_source& prompt) const;
  [[nodiscard]] std::uint32_t max_tokens(const completion_request& request,
                                         const prompt_source& prompt, std::size_t prompt_size,
                                         const plan_conditions& conditions) const;
  [[nodiscard]] sampling_params sampling(const sampling_wishes& wishes,
                                         std::uint64_t random_seed) const;
  [[nodiscard]] std::vector<token_id> end_tokens(const completion_request& request) const;
  void check_token(token_id token, std::string_view field) const;

  text_model model_;
  std::uint32_t max_context_;
  std::size_t longest_token_bytes_ = 1;
  std::optional<tile_recipe> tiles_;
  token_id placeholder_ = 0;
};

} // namespace troupe::engine
