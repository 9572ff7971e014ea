#include "engine/batching/scheduler.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <ranges>
#include <string>
#include <utility>

#include <fmt/core.h>

#include "engine/batching/step_size.hpp"
#include "engine/types/invariant.hpp"

namespace troupe::engine {
namespace {

constexpr std::array<token_id, 1> probe_prompt{0};

sequence_update ending(sequence_id id, finish_reason reason, std::string detail = {}) {
  return {.id = id, .end = sequence_end{.reason = reason, .detail = std::move(detail)}};
}

} // namespace

scheduler::scheduler(const scheduler_limits& limits)
    : limits_(limits),
      pool_(limits.kv_blocks),
      spare_block_(block_id{limits.kv_blocks}),
      costs_(usual_proportions(limits.step_tokens)) {
  invariant(limits.max_running > 0 && limits.max_running < limits.step_tokens,
            "a step has room for a token of each running sequence, and for a prompt");
  invariant(limits.max_waiting > 0, "every sequence passes through the queue");
}

std::optional<sequence_update> scheduler::submit(sequence_id id, sequence_request&& request) {
  if (auto fault = find_fault(request, limits_)) {
    return ending(id, finish_reason::invalid, std::move(*fault));
  }
  const bool needs_only_output = !request.generated.empty() && !request.score_prompt;
  const rank place{.urgency = precedence_of(request),
                   .is_new = request.generated.empty(),
                   .arrival = arrivals_++};
  invariant(ranks_.try_emplace(id, place).second, "a sequence id is used once");
  auto& sequence = waiting_.try_emplace(place, id, std::move(request)).first->second;
  waiting_tokens_ += sequence.source() ? 0 : sequence.size();

  // An earlier attempt may have failed between its last token and its end.
  if (const auto reason = sequence.finished(); reason && needs_only_output) {
    remove(id);
    return ending(id, *reason);
  }
  note_newcomer(place, sequence);
  if (waiting_.size() <= limits_.max_waiting) {
    return std::nullopt;
  }
  auto last_first = waiting_ | std::views::values | std::views::reverse;
  const auto refused = (*std::ranges::find_if_not(last_first, &sequence_state::started)).id();
  remove(refused);
  return ending(refused, finish_reason::overloaded,
                fmt::format("{} sequences are waiting, and the limit is {}; try again shortly",
                            waiting_.size(), limits_.max_waiting));
}

void scheduler::cancel(sequence_id id) {
  const auto found = ranks_.find(id);
  if (found == ranks_.end()) {
    return;
  }
  if (!chunks_.empty() && running_.contains(found->second)) {
    cancelled_in_step_.push_back(id);
  } else {
    remove(id);
  }
}

replica_load scheduler::load() const {
  std::uint64_t prompt_tokens = waiting_tokens_;
  for (const auto& [place, sequence] : running_) {
    prompt_tokens += sequence.decoding() ? 0 : sequence.uncomputed();
  }
  return {
      .running = static_cast<std::uint32_t>(running_.size() + parked_.size()),
      .waiting = static_cast<std::uint32_t>(waiting_.size()),
      .kv_blocks_held = pool_.held(),
      .kv_blocks_cached = pool_.cached(),
      .steps = steps_,
      .preemptions = preemptions_,
      .kv_blocks_inbound = pool_.owned_by(block_owner::inbound_transfer),
      .kv_blocks_outbound = pool_.owned_by(block_owner::outbound_transfer),
      .prompt_tokens = prompt_tokens,
  };
}

bool scheduler::is_held_up() const {
  return !for_peers_.empty() ||
         (!waiting_.empty() && (pool_.in_transfer() > 0 || !parked_.empty()));
}

const step_batch& scheduler::schedule() {
  invariant(chunks_.empty(), "a step is applied before the next is scheduled");
  recalled_.reset();
  reserve_for_running();
  admit(true);
  fill_batch();
  invariant(ranks_.empty() || !chunks_.empty() || !parked_.empty() || pool_.in_transfer() > 0,
            "the first sequence in rank makes progress");
  return batch_;
}

std::vector<sequence_update> scheduler::apply(std::vector<scored_token> results) {
  invariant(results.size() == batch_.readouts.size(), "each readout has a result");
  const auto chunks = leave_step();
  std::vector<sequence_update> updates;
  std::span<scored_token> unclaimed = results;
  if (std::exchange(is_probing_, false)) {
    updates.push_back(ending(probes_.front(), finish_reason::length));
    updates.back().tokens.push_back(std::move(unclaimed.front()));
    unclaimed = unclaimed.subspan(1);
    probes_.pop_front();
  }
  for (const auto& [owner, tokens, readouts] : chunks) {
    const auto own_results = unclaimed.first(readouts);
    unclaimed = unclaimed.subspan(readouts);
    const auto found = running_.find(owner);
    if (found == running_.end()) {
      continue;
    }
    auto update = found->second.advance(pool_, tokens, own_results);
    if (update && for_peers_.contains(update->id)) {
      parked_.insert(running_.extract(found));
    } else if (update) {
      if (update->end) {
        remove(update->id);
      }
      updates.push_back(std::move(*update));
    }
  }
  steps_ += chunks.empty() ? 0 : 1;
  return updates;
}

std::vector<scheduler::chunk> scheduler::leave_step() {
  auto chunks = std::exchange(chunks_, {});
  for (const auto id : std::exchange(cancelled_in_step_, {})) {
    cancel(id);
  }
  newcomers_.clear();
  is_rationed_ = false;
  return chunks;
}

void scheduler::reserve_for_running() {
  for (auto entry = running_.begin(); entry != running_.end(); ++entry) {
    auto& sequence = entry->second;
    if (!sequence.decoding()) {
      // A better priority may have overtaken it on the same prompt.
      sequence.reuse_prefix(pool_);
    }
    while (!sequence.reserve(pool_)) {
      const bool is_last = std::next(entry) == running_.end();
      preempt_last();
      if (is_last) {
        return;
      }
    }
  }
}

void scheduler::admit(bool is_between_steps) {
  auto next = waiting_.begin();
  while (next != waiting_.end()) {
    const rank place = next->first;
    if (!try_admit(place, next->second, is_between_steps)) {
      return;
    }
    next = waiting_.upper_bound(place);
  }
}

// Returns whether the next in rank may be tried.
bool scheduler::try_admit(rank place, sequence_state& candidate, bool is_between_steps) {
  if (!candidate.source() && !(is_between_steps && step_reaches(place))) {
    return false;
  }
  candidate.reuse_prefix(pool_);
  const bool fetches = candidate.should_fetch();
  if (fetches && awaits_fetch(place, candidate)) {
    // A peer may take long over that prefix, and this device is free meanwhile.
    candidate.release(pool_);
    passed_over_.insert(candidate.id());
    return true;
  }
  const bool is_precopy = candidate.is_precopy();
  if (is_precopy && !fits(candidate)) {
    refuse_precopy(candidate.id());
    return true;
  }
  const bool has_turn = is_precopy || ((fetches || (is_between_steps && step_reaches(place))) &&
                                       !awaits_prefix(place, candidate));
  if (!has_turn ||
      !(fits(candidate) || (is_between_steps && fits_by_preempting(place, candidate)))) {
    candidate.release(pool_);
    if (has_turn && is_between_steps && !place.is_best_effort()) {
      recall_fetch();
    }
    return false;
  }
  while (!fits(candidate)) {
    preempt_last();
  }
  invariant(candidate.reserve(pool_), "a sequence that fits gets its blocks");
  ranking::node_type admitted = dequeue(place);
  if (fetches) {
    fetches_.push_back(candidate.begin_fetch(pool_));
    parked_.insert(std::move(admitted));
    return true;
  }
  if (const auto& source = candidate.source()) {
    news_.push_back({.id = candidate.id(), .fetched = fetch_result{source->purpose}});
    candidate.forget_source();
  }
  (is_precopy ? parked_ : running_).insert(std::move(admitted));
  return true;
}

void scheduler::fill_batch() {
  batch_.segments.clear();
  batch_.readouts.clear();
  rows_ = 0;
  if (!probes_.empty()) {
    plan_probe();
  }
  const auto streams =
      std::ranges::count_if(running_ | std::views::values, &sequence_state::decoding);
  std::size_t prompt_room = limits_.step_tokens - rows_ - static_cast<std::size_t>(streams);
  const auto best_effort = running_.lower_bound(rank::first_best_effort());
  if (best_effort != running_.begin()) {
    is_rationed_ = true;
    add_within_allowance(best_effort, add_in_full(best_effort, prompt_room));
    return;
  }
  saved_seconds_ = 0;
  is_rationed_ = short_steps_ > 0 && !running_.empty();
  if (is_rationed_) {
    --short_steps_;
    prompt_room = std::min<std::size_t>(prompt_room, (limits_.step_tokens + 3) / 4);
  }
  if (is_guessing_ && streams > 0 && std::cmp_equal(streams, running_.size()) && waiting_.empty() &&
      !is_rationed_) {
    add_with_guesses(prompt_room);
  } else {
    add_in_full(running_.end(), prompt_room);
  }
}

std::size_t scheduler::add_in_full(ranking::iterator end, std::size_t prompt_room) {
  const std::ranges::subrange sequences(running_.begin(), end);
  for (const auto& [place, sequence] : sequences) {
    if (sequence.decoding()) {
      add_chunk(place, sequence, 1);
    }
  }
  for (const auto& [place, sequence] : sequences) {
    if (prompt_room > 0 && !sequence.decoding() && !awaits_prefix(place, sequence)) {
      const std::size_t tokens = std::min(sequence.uncomputed(), prompt_room);
      add_chunk(place, sequence, tokens);
      prompt_room -= tokens;
    }
  }
  return prompt_room;
}

void scheduler::add_chunk(rank place, const sequence_state& sequence, std::size_t tokens) {
  const auto readouts_before = batch_.readouts.size();
  sequence.plan(batch_, rows_, tokens);
  chunks_.push_back({place, tokens, batch_.readouts.size() - readouts_before});
  rows_ += static_cast<std::uint32_t>(tokens);
}

void scheduler::plan_probe() {
  is_probing_ = true;
  ++rows_;
  batch_.segments.push_back({.tokens = probe_prompt, .blocks = {&spare_block_, 1}});
  batch_.readouts.push_back(
      {.sampling = &probe_sampling_, .history = probe_prompt, .prompt_tokens = 1});
}

// Admitting a prompt any sooner would hold blocks for nothing, and miss what is about to be cached.
bool scheduler::step_reaches(rank place) const {
  std::size_t tokens_ahead = 0;
  for (const auto& [other_place, other] : running_) {
    if (other_place < place || other.decoding()) {
      tokens_ahead += other.uncomputed();
    }
  }
  return tokens_ahead < limits_.step_tokens;
}

bool scheduler::awaits_prefix(rank place, const sequence_state& sequence) const {
  return std::any_of(running_.begin(), running_.lower_bound(place),
                     [&](const auto& ahead) { return sequence.can_share_work_of(ahead.second); });
}

bool scheduler::fits(const sequence_state& candidate) const {
  const bool has_place = running_.size() + parked_.size() < limits_.max_running;
  // Its precopy has been through this test, and its stream stands still until it is admitted.
  if (const auto& source = candidate.source();
      source && source->purpose == transfer_purpose::migration) {
    return has_place &&
           blocks_for(candidate.size()) <= candidate.blocks().size() + pool_.available();
  }
  auto wanted = candidate.blocks_wanted() + parked_.size();
  for (const auto& [place, sequence] : running_) {
    wanted += sequence.blocks_wanted();
  }
  return has_place && wanted <= pool_.available();
}

// Asked first, so that no stream is stopped for a sequence that would have to wait all the same.
bool scheduler::fits_by_preempting(rank place, const sequence_state& candidate) const {
  if (running_.empty() || running_.rbegin()->first.urgency <= place.urgency) {
    return false;
  }
  std::unordered_set<block_id> held(candidate.blocks().begin(), candidate.blocks().end());
  auto wanted = candidate.blocks_wanted() + parked_.size() + pool_.in_transfer();
  for (const auto& [other_place, other] : running_) {
    if (other_place.urgency <= place.urgency) {
      held.insert(other.blocks().begin(), other.blocks().end());
      wanted += other.blocks_wanted();
    }
  }
  for (const auto& [other_place, other] : parked_) {
    held.insert(other.blocks().begin(), other.blocks().end());
  }
  return held.size() + wanted <= limits_.kv_blocks;
}

void scheduler::enqueue(ranking::node_type sequence) {
  sequence.mapped().release(pool_);
  waiting_tokens_ += sequence.mapped().size();
  waiting_.insert(std::move(sequence));
}

scheduler::ranking::node_type scheduler::dequeue(rank place) {
  auto sequence = waiting_.extract(place);
  passed_over_.erase(sequence.mapped().id());
  waiting_tokens_ -= sequence.mapped().source() ? 0 : sequence.mapped().size();
  return sequence;
}

void scheduler::preempt_last() {
  invariant(!running_.empty(), "an accepted sequence fits the pool alone");
  enqueue(running_.extract(std::prev(running_.end())));
  ++preemptions_;
}

void scheduler::remove(sequence_id id) {
  const auto place = ranks_.at(id);
  auto& unqueued = running_.contains(place) ? running_ : parked_;
  const auto sequence = waiting_.contains(place) ? dequeue(place) : unqueued.extract(place);
  sequence.mapped().release(pool_);
  ranks_.erase(id);
  for_peers_.erase(id);
  newcomers_.erase(place);
}

} // namespace troupe::engine
