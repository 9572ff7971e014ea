#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "engine/completion/choice_progress.hpp"

namespace troupe::engine {

/// All choices of one request, over however many attempts it takes. Its deltas and its usage do not
/// show where one attempt ended and the next began.
class completion_progress {
public:
  completion_progress(tokenizer source, completion_plan plan);
  completion_progress(const completion_progress&) = delete;
  completion_progress& operator=(const completion_progress&) = delete;
  ~completion_progress() = default;

  /// The sequences that the unfinished choices still need.
  [[nodiscard]] std::vector<sequence_request> remainders() const;
  /// The same. Later calls name them by position.
  std::vector<sequence_request> begin_attempt();

  /// See `choice_progress::apply`. A position that the attempt does not have is ignored.
  std::optional<choice_delta> apply(std::uint32_t position, const sequence_update& update);

  [[nodiscard]] bool finished() const { return unfinished_ == 0; }
  [[nodiscard]] token_usage usage() const;
  [[nodiscard]] const completion_plan& plan() const { return plan_; }
  [[nodiscard]] const std::deque<choice_progress>& choices() const { return choices_; }

private:
  tokenizer tokenizer_;
  completion_plan plan_;
  /// They refer to the two members above.
  std::deque<choice_progress> choices_;
  /// The choice at each position of the current attempt.
  std::vector<std::uint32_t> attempt_;
  std::size_t unfinished_;
};

} // namespace troupe::engine
