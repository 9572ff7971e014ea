#include <algorithm>
#include <ranges>
#include <utility>

#include "engine/batching/scheduler.hpp"
#include "engine/batching/step_size.hpp"
#include "engine/types/invariant.hpp"

// What keeps guaranteed sequences as fast among best-effort ones as they are alone.

namespace troupe::engine {
namespace {

/// Of a new guaranteed sequence's own time, how long best effort may make it wait.
constexpr double waiting_share = 0.125;

/// What best effort may add to a step with this guaranteed work. Slowing the part that grows with
/// the load is what lengthens queues, so that part gives far less than the part that any step has.
double allowance_beside(const step_costs& costs, const step_size& guaranteed) {
  constexpr double share_of_lone_token = 0.25;
  constexpr double share_of_rest = 0.05;
  const double lone_token = costs.seconds({.tokens = 1, .readouts = 1});
  const double rest = std::max(costs.seconds(guaranteed) - lone_token, 0.0);
  return (share_of_lone_token * lone_token) + (share_of_rest * rest);
}

/// What the next `tokens` of a sequence add to the time of a step.
double added_seconds(const step_costs& costs, const sequence_state& sequence, std::size_t tokens) {
  return costs.seconds(sequence.size_of_next(tokens)) - costs.step_seconds;
}

std::size_t affordable_tokens(const step_costs& costs, const sequence_state& sequence,
                              std::size_t most, double seconds) {
  const auto counts = std::views::iota(std::uint32_t{1}, static_cast<std::uint32_t>(most) + 1);
  const auto too_many = std::ranges::partition_point(
      counts, [&](std::size_t count) { return added_seconds(costs, sequence, count) <= seconds; });
  return static_cast<std::size_t>(too_many - counts.begin());
}

} // namespace

double scheduler::interruptible_until() const {
  constexpr double nearly_done = 0.95;
  std::optional<double> least_seconds;
  for (const auto& [place, seconds] : newcomers_) {
    if (!parked_.contains(place)) {
      least_seconds = std::min(seconds, least_seconds.value_or(seconds));
    }
  }
  if (!least_seconds) {
    return 0;
  }
  const double bearable_wait =
      std::max(waiting_share * *least_seconds, costs_.seconds({.tokens = 1, .readouts = 1}));
  return std::clamp(1 - (bearable_wait / costs_.seconds(size_of(batch_))), 0.0, nearly_done);
}

void scheduler::take_back() {
  constexpr std::uint32_t steps_kept_short = 32;
  invariant(!chunks_.empty(), "only a step under way is taken back");
  leave_step();
  is_probing_ = false;
  short_steps_ = steps_kept_short;
}

void scheduler::note_newcomer(rank place, sequence_state& sequence) {
  const bool is_step_interruptible = !chunks_.empty() && chunks_.front().owner.is_best_effort();
  if (place.is_best_effort() || !is_step_interruptible) {
    return;
  }
  sequence.reuse_prefix(pool_);
  newcomers_[place] = costs_.seconds(sequence.size_of_next(sequence.uncomputed()));
  if (waiting_.contains(place)) {
    sequence.release(pool_);
  }
}

// Each stream has a turn, and then the prompts have one together. Whoever cannot pay for a token
// has the first turn in the next step, with what is left, so even the dearest comes to run.
void scheduler::add_within_allowance(ranking::iterator first, std::size_t prompt_room) {
  std::vector<ranking::iterator> turns;
  for (auto entry = first; entry != running_.end(); ++entry) {
    turns.push_back(entry);
  }
  const auto prompts =
      std::ranges::stable_partition(turns, [](auto entry) { return entry->second.decoding(); });
  const auto next = std::find_if(turns.begin(), prompts.begin(),
                                 [&](auto entry) { return entry->first >= next_turn_; });
  std::ranges::rotate(turns, next);

  double seconds = std::exchange(saved_seconds_, 0) + allowance_beside(costs_, size_of(batch_));
  for (const auto& entry : turns) {
    const auto& [place, sequence] = *entry;
    const bool is_prompt = !sequence.decoding();
    const std::size_t wanted = is_prompt ? std::min(sequence.uncomputed(), prompt_room) : 1;
    if (wanted == 0 || (is_prompt && awaits_prefix(place, sequence))) {
      continue;
    }
    const std::size_t tokens = affordable_tokens(costs_, sequence, wanted, seconds);
    if (tokens > 0) {
      seconds -= added_seconds(costs_, sequence, tokens);
      prompt_room -= is_prompt ? tokens : 0;
      add_chunk(place, sequence, tokens);
    }
    if (tokens < wanted) {
      saved_seconds_ = seconds;
      next_turn_ = is_prompt ? rank::last() : place;
      if (tokens > 0) {
        next_turn_ = rank::first_best_effort();
      }
      return;
    }
  }
}

// No preemption frees its blocks, and a busy peer may take long over its prompt.
void scheduler::recall_fetch() {
  for (const auto& [place, sequence] : parked_ | std::views::reverse) {
    const std::optional<kv_source>& source = sequence.source();
    if (place.is_best_effort() && source && source->purpose == transfer_purpose::prefill) {
      recalled_ = sequence.id();
      return;
    }
  }
}

} // namespace troupe::engine
