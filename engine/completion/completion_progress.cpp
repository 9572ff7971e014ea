#include "engine/completion/completion_progress.hpp"

#include <algorithm>
#include <utility>

namespace troupe::engine {

completion_progress::completion_progress(tokenizer source, completion_plan plan)
    : tokenizer_(std::move(source)),
      plan_(std::move(plan)),
      unfinished_(plan_.prompts.size() * plan_.choices_per_prompt) {
  for (std::uint32_t index = 0; index < unfinished_; ++index) {
    choices_.emplace_back(tokenizer_, plan_, index);
  }
}

std::vector<sequence_request> completion_progress::remainders() const {
  std::vector<sequence_request> sequences;
  for (const choice_progress& choice : choices_) {
    if (!choice.ended()) {
      sequences.push_back(choice.remainder());
    }
  }
  return sequences;
}

std::vector<sequence_request> completion_progress::begin_attempt() {
  attempt_.clear();
  for (std::uint32_t index = 0; index < choices_.size(); ++index) {
    if (!choices_[index].ended()) {
      attempt_.push_back(index);
    }
  }
  return remainders();
}

std::optional<choice_delta> completion_progress::apply(std::uint32_t position,
                                                       const sequence_update& update) {
  if (position >= attempt_.size()) {
    return std::nullopt;
  }
  std::optional<choice_delta> delta = choices_[attempt_[position]].apply(update);
  if (delta && delta->end) {
    --unfinished_;
  }
  return delta;
}

token_usage completion_progress::usage() const {
  token_usage total;
  auto choice = choices_.begin();
  for (const planned_prompt& prompt : plan_.prompts) {
    // Choices find their siblings' work in the cache, which saved the client nothing.
    std::uint64_t cached = prompt.sequence.prompt.size();
    for (std::uint32_t count = 0; count < plan_.choices_per_prompt; ++count, ++choice) {
      cached = std::min<std::uint64_t>(cached, choice->cached_tokens());
      total.completion_tokens += choice->generated_tokens();
      total.reasoning_tokens += choice->reasoning_tokens();
    }
    total.prompt_tokens += prompt.sequence.prompt.size();
    total.cached_tokens += cached;
  }
  return total;
}

} // namespace troupe::engine
