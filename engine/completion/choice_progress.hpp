#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/completion/completion_plan.hpp"
#include "engine/text/incremental_decoder.hpp"
#include "engine/text/stop_matcher.hpp"
#include "engine/types/completion_events.hpp"

namespace troupe::engine {

/// Turns one choice's tokens into text, and remembers enough to go on elsewhere.
class choice_progress {
public:
  /// `source` and `plan` must outlive it.
  choice_progress(const tokenizer& source, const completion_plan& plan, std::uint32_t index);

  /// Absent if there is nothing to tell yet, or the choice is over. `update` is not a refusal.
  std::optional<choice_delta> apply(const sequence_update& update);

  /// What a replica must run to give the rest.
  [[nodiscard]] sequence_request remainder() const;

  [[nodiscard]] bool has_begun() const { return opened_; }
  [[nodiscard]] bool ended() const { return ended_; }
  [[nodiscard]] std::size_t generated_tokens() const { return generated_.size(); }
  [[nodiscard]] std::size_t reasoning_tokens() const { return reasoning_tokens_; }
  /// As its first replica reported them: a later one's cache holds this choice's own work.
  [[nodiscard]] std::uint32_t cached_tokens() const { return cached_tokens_; }

private:
  /// A token whose text may yet turn out to be part of a stop string.
  struct held_token {
    spelled_token token;
    /// Where its text lies among the decoded bytes.
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  void open(const sequence_update& update, choice_delta& delta);
  void add(const scored_token& token, choice_delta& delta);
  void release(const std::string& text, choice_delta& delta);
  void end(choice_end reason, choice_delta& delta);
  [[nodiscard]] spelled_token spell(const scored_token& token, std::size_t text_offset) const;

  const tokenizer& tokenizer_;
  const planned_prompt& prompt_;
  std::uint32_t index_;
  std::uint32_t index_in_prompt_;
  incremental_decoder decoder_;
  std::span<const std::string> stop_strings_;
  /// Its tables are several times the size of the strings, so a choice that waits has none.
  stop_matcher stops_{std::span<const std::string>()};
  reply_splitter splitter_{prompt_.markup};
  std::vector<token_id> generated_;
  std::deque<held_token> held_;
  std::size_t reasoning_tokens_ = 0;
  std::size_t decoded_bytes_ = 0;
  std::size_t released_bytes_ = 0;
  /// Counts an echoed prompt too.
  std::size_t decoded_characters_ = 0;
  std::uint32_t cached_tokens_ = 0;
  bool opened_ = false;
  bool ended_ = false;
};

} // namespace troupe::engine
