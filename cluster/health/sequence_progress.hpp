#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>

#include "engine/types/engine_report.hpp"
#include "engine/types/precedence.hpp"

namespace troupe::cluster {

struct sequence_standing {
  engine::sequence_id id{};
  /// Its prompt and its output so far.
  std::uint64_t tokens = 0;
  /// Steps since its last output in which it had its turn.
  std::uint64_t missed_steps = 0;

  bool operator==(const sequence_standing&) const = default;
};

/// Tells a sequence that is stuck from one that waits its turn, by the output alone. It takes no
/// word of the engine's, whose books may be what is wrong.
///
/// Sequences rank as in the engine's scheduler. The first in rank to get nothing from a step had
/// its turn if it is ahead of all others, or of one that got a token. All that can rightly keep it
/// from output then is its own prompt. To be ahead of one of equal precedence it must also be
/// older, since it cannot take that one's blocks.
class sequence_progress {
public:
  /// In the order in which the engine gets them.
  void open(engine::sequence_id id, const engine::sequence_request& request);
  void close(engine::sequence_id id);

  /// Takes the report of one step. It closes no sequence. Of transfers, and of best effort that
  /// waits its turn beside guaranteed work, it does take the engine's word, which the engine has to
  /// renew with each step.
  void step(const engine::engine_report& report);

  [[nodiscard]] bool empty() const { return ranks_.empty(); }

  /// The one that has missed the most steps, and the oldest among equals.
  [[nodiscard]] std::optional<sequence_standing> most_overdue() const;

private:
  struct rank {
    engine::precedence urgency;
    bool is_new = true;
    std::uint64_t arrival = 0;

    auto operator<=>(const rank&) const = default;
  };

  struct entry {
    sequence_standing standing;
    std::uint64_t last_served_step = 0;
  };

  [[nodiscard]] bool leads(const rank& place) const;

  std::map<rank, entry> entries_;
  std::unordered_map<engine::sequence_id, rank> ranks_;
  std::uint64_t arrivals_ = 0;
  std::uint64_t steps_ = 0;
};

} // namespace troupe::cluster
