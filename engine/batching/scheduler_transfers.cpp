#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "engine/batching/scheduler.hpp"

// The scheduler's part in transfers.

namespace troupe::engine {
namespace {

/// Submitted ids count up from 0, and never get here.
constexpr std::uint64_t first_own_id = std::uint64_t{1} << 63U;

} // namespace

std::vector<fetch_order> scheduler::take_fetches() {
  admit(false);
  return std::exchange(fetches_, {});
}

void scheduler::end_fetch(sequence_id id, block_table& table, fetched_tokens tokens,
                          fetch_result result) {
  const auto found = ranks_.find(id);
  if (found == ranks_.end()) {
    pool_.release(table);
    return;
  }
  const rank place = found->second;
  sequence_state& sequence = parked_.at(place);
  const bool is_precopy = sequence.is_precopy();
  sequence.end_fetch(pool_, table, tokens);
  sequence.forget_source();
  news_.push_back({.id = id, .fetched = std::move(result)});
  if (is_precopy) {
    return;
  }
  if (has_preempted_elder(place)) {
    enqueue(parked_.extract(place));
  } else {
    note_newcomer(place, running_.insert(parked_.extract(place)).position->second);
  }
}

std::variant<sequence_id, std::string> scheduler::compute_for_peer(prefix wanted,
                                                                   precedence urgency) {
  if (urgency.is_best_effort && waiting_.size() >= limits_.max_waiting) {
    return fmt::format("{} sequences are waiting, which is the limit", waiting_.size());
  }
  const sequence_id id{first_own_id + arrivals_};
  auto refusal = submit(id, {.prompt = {wanted.tokens.begin(), wanted.tokens.end()},
                             .priority = urgency.priority,
                             .cache_scope = std::string(wanted.scope),
                             .is_guaranteed = !urgency.is_best_effort});
  if (refusal && refusal->id == id && refusal->end) {
    return std::move(refusal->end->detail);
  }
  if (refusal) {
    news_.push_back(std::move(*refusal));
  }
  for_peers_.insert(id);
  return id;
}

std::size_t scheduler::lend(block_table& loan, prefix wanted) {
  pool_.reuse(loan, wanted);
  return loan.published_tokens();
}

std::size_t scheduler::lend_all(block_table& loan, prefix wanted) {
  std::size_t tokens = lend(loan, wanted);
  const sequence_state* lender = nullptr;
  for (const ranking* group : {&running_, &parked_}) {
    for (const auto& [place, sequence] : *group) {
      if (const std::size_t held = sequence.holds(wanted); held > tokens) {
        tokens = held;
        lender = &sequence;
      }
    }
  }
  // The lender goes on writing the rest of that block, which the receiver will overwrite.
  if (lender != nullptr) {
    lender->lend(pool_, loan, tokens);
  }
  return tokens;
}

bool scheduler::awaits_prefill() const {
  return std::ranges::any_of(parked_, [](const auto& entry) {
    const std::optional<kv_source>& source = entry.second.source();
    return source && source->purpose == transfer_purpose::prefill;
  });
}

bool scheduler::is_computing(sequence_id id) const {
  const auto found = ranks_.find(id);
  return found != ranks_.end() && !parked_.contains(found->second);
}

std::vector<sequence_id> scheduler::excused() const {
  std::vector<sequence_id> ids(passed_over_.begin(), passed_over_.end());
  for (const auto& [place, sequence] : parked_) {
    ids.push_back(sequence.id());
  }
  if (is_rationed_) {
    for (auto entry = running_.lower_bound(rank::first_best_effort()); entry != running_.end();
         ++entry) {
      ids.push_back(entry->second.id());
    }
  }
  return ids;
}

void scheduler::refuse_precopy(sequence_id id) {
  news_.push_back({.id = id,
                   .end = sequence_end{finish_reason::overloaded,
                                       "there is no room for the stream that is to move here"}});
  remove(id);
}

// It would have been preempted in that one's stead, had a transfer not held its blocks.
bool scheduler::has_preempted_elder(rank place) const {
  return std::any_of(waiting_.begin(), waiting_.lower_bound(place), [&](const auto& ahead) {
    return ahead.first.arrival < place.arrival && !ahead.second.source();
  });
}

// A peer computes a best-effort prefix only when it has nothing better to do.
bool scheduler::awaits_fetch(rank place, const sequence_state& sequence) const {
  return std::ranges::any_of(parked_, [&](const auto& other) {
    return (place.is_best_effort() || !other.first.is_best_effort()) && other.second.source() &&
           sequence.can_share_work_of(other.second);
  });
}

} // namespace troupe::engine
