#include <algorithm>
#include <ranges>

#include "engine/batching/scheduler.hpp"
#include "engine/batching/step_size.hpp"

// Speculative decoding: which guesses are worth their rows.

namespace troupe::engine {

// A row is worth it if the tokens that it is expected to give come faster than those of the step
// without any guess. The margin is for costs that are underrated.
void scheduler::add_with_guesses(std::size_t room) {
  constexpr double margin = 1.25;
  step_size plain;
  for (const sequence_state& sequence : running_ | std::views::values) {
    add_run(plain, sequence.size() - 1, 1);
    ++plain.readouts;
  }
  const double seconds_per_token = costs_.seconds(plain) / plain.tokens;
  for (auto& [place, sequence] : running_) {
    const step_size row{.tokens = 1, .attended = sequence.size(), .readouts = 1};
    const double least_chance =
        margin * (costs_.seconds(row) - costs_.step_seconds) / seconds_per_token;
    const std::size_t guesses = sequence.guess(pool_, room, least_chance);
    room -= guesses;
    add_chunk(place, sequence, 1 + guesses);
  }
}

} // namespace troupe::engine
