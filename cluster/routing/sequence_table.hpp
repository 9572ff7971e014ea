#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "cluster/types/dispatch.hpp"
#include "cluster/types/ids.hpp"
#include "engine/types/ids.hpp"

namespace troupe::cluster {

/// The unfinished sequences of one worker: translates between its engine's ids and the attempts
/// that they belong to.
class sequence_table {
public:
  /// Returns a new id for each of the attempt's sequences, in order.
  std::vector<engine::sequence_id> open(attempt_id attempt, std::uint32_t sequences);

  /// For a sequence that belongs to no attempt.
  engine::sequence_id unused_id() { return engine::sequence_id{++last_id_}; }

  /// Addresses an update, and lets go of its sequence if that has ended. Absent: the sequence was
  /// cancelled while the update was under way.
  std::optional<attempt_update> deliver(engine::sequence_update update);

  /// Lets go of one sequence of the attempt, or of all. Returns those that were unfinished.
  std::vector<engine::sequence_id> cancel(attempt_id attempt,
                                          std::optional<std::uint32_t> sequence);

  /// Whether any of its sequences is unfinished.
  [[nodiscard]] bool holds(attempt_id attempt) const { return attempts_.contains(attempt); }
  [[nodiscard]] bool holds(engine::sequence_id id) const { return owners_.contains(id); }

private:
  struct owner {
    attempt_id attempt;
    std::uint32_t position = 0;
  };

  void release(engine::sequence_id id);

  std::map<engine::sequence_id, owner> owners_;
  std::map<attempt_id, std::vector<engine::sequence_id>> attempts_;
  std::uint64_t last_id_ = 0;
};

} // namespace troupe::cluster
