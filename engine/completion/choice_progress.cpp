#include "engine/completion/choice_progress.hpp"

#include <algorithm>
#include <utility>

#include "engine/text/unicode.hpp"

namespace troupe::engine {

choice_progress::choice_progress(const tokenizer& source, const completion_plan& plan,
                                 std::uint32_t index)
    : tokenizer_(source),
      prompt_(plan.prompts[index / plan.choices_per_prompt]),
      index_(index),
      index_in_prompt_(index % plan.choices_per_prompt),
      decoder_(source, plan.specials,
               prompt_.continues_text ? prompt_.sequence.prompt : std::span<const token_id>()),
      stop_strings_(plan.stop_strings) {}

std::optional<choice_delta> choice_progress::apply(const sequence_update& update) {
  if (ended_) {
    return std::nullopt;
  }
  choice_delta delta{.choice = index_};
  if (!opened_) {
    open(update, delta);
  }
  for (const scored_token& token : update.tokens) {
    if (!ended_) {
      add(token, delta);
    }
  }
  if (update.end && !ended_) {
    end(update.end->reason == finish_reason::end_token ? choice_end::end_token : choice_end::length,
        delta);
  }
  if (delta == choice_delta{.choice = index_}) {
    return std::nullopt;
  }
  return delta;
}

sequence_request choice_progress::remainder() const {
  sequence_request rest = prompt_.sequence;
  rest.generated = generated_;
  rest.sampling.choice = index_in_prompt_;
  rest.score_prompt = rest.score_prompt && !opened_;
  return rest;
}

void choice_progress::open(const sequence_update& update, choice_delta& delta) {
  opened_ = true;
  stops_ = stop_matcher(stop_strings_);
  delta.opens = true;
  cached_tokens_ = update.cached_tokens.value_or(0);
  if (!prompt_.echo) {
    return;
  }
  delta.text = prompt_.echo->text;
  decoded_characters_ = unicode::count_characters(delta.text);
  const std::vector<std::size_t>& offsets = prompt_.echo->offsets;
  for (std::size_t position = 0; position < offsets.size(); ++position) {
    const bool scored = position > 0 && position <= update.prompt_scores.size();
    const scored_token unscored{.token = prompt_.sequence.prompt[position]};
    delta.tokens.push_back(
        spell(scored ? update.prompt_scores[position - 1] : unscored, offsets[position]));
  }
}

// The choice ends on its own evidence, so that a remainder always has something left to do.
void choice_progress::add(const scored_token& token, choice_delta& delta) {
  const sequence_request& sequence = prompt_.sequence;
  generated_.push_back(token.token);
  reasoning_tokens_ += splitter_.is_thinking() ? 1 : 0;
  if (std::ranges::find(sequence.end_tokens, token.token) != sequence.end_tokens.end()) {
    end(choice_end::end_token, delta);
    return;
  }
  const std::string piece = std::ranges::count(prompt_.spelled_specials, token.token) > 0
                                ? std::string(tokenizer_.spelling(token.token))
                                : decoder_.push(token.token);
  if (sequence.top_logprobs) {
    held_.push_back(
        {spell(token, decoded_characters_), decoded_bytes_, decoded_bytes_ + piece.size()});
    decoded_bytes_ += piece.size();
    decoded_characters_ += unicode::count_characters(piece);
  }
  release(stops_.push(piece), delta);
  if (stops_.match()) {
    end(choice_end::stop_string, delta);
  } else if (splitter_.is_full()) {
    end(choice_end::end_token, delta);
  } else if (generated_.size() >= sequence.max_tokens) {
    end(choice_end::length, delta);
  }
}

void choice_progress::release(const std::string& text, choice_delta& delta) {
  splitter_.push(text, delta);
  released_bytes_ += text.size();
  while (!held_.empty() && held_.front().begin < released_bytes_ &&
         held_.front().end <= released_bytes_) {
    delta.tokens.push_back(std::move(held_.front().token));
    held_.pop_front();
  }
}

void choice_progress::end(choice_end reason, choice_delta& delta) {
  if (!stops_.match()) {
    release(stops_.push(decoder_.finish()), delta);
  }
  const std::optional<std::size_t> stopped = stops_.match();
  release(stops_.finish(), delta);
  if (reason == choice_end::length) {
    splitter_.cut_off();
  }
  splitter_.finish(delta);
  for (held_token& held : held_) {
    if (!stopped || held.begin < released_bytes_) {
      delta.tokens.push_back(std::move(held.token));
    }
  }
  held_.clear();
  ended_ = true;
  if (stopped) {
    delta.end = choice_end::stop_string;
    delta.stop_string = stop_strings_[*stopped];
  } else {
    const bool has_called = reason == choice_end::end_token && splitter_.calls() > 0;
    delta.end = has_called ? choice_end::tool_calls : reason;
  }
}

spelled_token choice_progress::spell(const scored_token& token, std::size_t text_offset) const {
  spelled_token spelled{.bytes = std::string(tokenizer_.bytes(token.token)),
                        .logprob = token.logprob,
                        .text_offset = text_offset};
  for (const auto& [alternative, logprob] : token.alternatives) {
    spelled.alternatives.push_back({std::string(tokenizer_.bytes(alternative)), logprob});
  }
  return spelled;
}

} // namespace troupe::engine
