#include "cluster/placement/office.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "cluster/admin/calibration.hpp"
#include "cluster/membership/seed_state.hpp"
#include "cluster/placement/media_pools.hpp"
#include "cluster/rollout/revisions.hpp"

namespace troupe::cluster {

void office::propose(proposal change) {
  if (!reign_ && !saving_) {
    effects_.emplace_back(answer_proposal{std::move(change.done), "this node does not lead"});
  } else if (proposals_.size() >= max_waiting_proposals) {
    effects_.emplace_back(
        answer_proposal{std::move(change.done),
                        fmt::format("{} changes are waiting already", max_waiting_proposals)});
  } else {
    proposals_.push_back(std::move(change));
  }
}

void office::advance(const outlook& known) {
  node_ = known.view.self;
  while (!saving_ && start_next(known)) {
  }
}

void office::govern(const outlook& known) {
  if (!reign_ || !known.advice) {
    return;
  }
  reign_effects effects = reign_->govern(state_, known.view, known.now, *known.advice);
  for (auto& [node, order] : effects.orders) {
    effects_.emplace_back(give_order{node, std::move(order)});
  }
  std::ranges::move(effects.events, std::back_inserter(effects_));
}

void office::stored(const outlook& known) {
  std::optional<save> finished = std::exchange(saving_, std::nullopt);
  if (!finished) {
    return;
  }
  state_ = std::move(finished->state);
  if (finished->is_claim) {
    reign_.emplace(state_.term, settings_.random(), settings_.keeps_room);
    record("leader_elected", fmt::format("leads in term {}", state_.term));
  }
  std::ranges::move(finished->events, std::back_inserter(effects_));
  // Orders go first, so that whoever made the change finds it in the next view.
  govern(known);
  if (finished->done) {
    effects_.emplace_back(answer_proposal{std::move(finished->done)});
  }
}

void office::resign(const std::string& reason) {
  if (saving_ && saving_->done) {
    effects_.emplace_back(
        answer_proposal{std::move(saving_->done),
                        "the leader lost office while it was saving the change: " + reason});
  }
  for (proposal& change : proposals_) {
    effects_.emplace_back(answer_proposal{
        std::move(change.done), "the leader lost office before it came to the change: " + reason});
  }
  if (reign_) {
    record("leader_deposed", "no longer leads: " + reason);
  }
}

std::optional<std::uint64_t> office::term() const {
  return reign_ ? std::optional(reign_->term()) : std::nullopt;
}

std::vector<office_effect> office::take_effects() {
  return std::exchange(effects_, {});
}

bool office::start_next(const outlook& known) {
  const cluster_view& view = known.view;
  if (!reign_ || reign_->is_outranked(view)) {
    return claim(view);
  }
  desired_state next = state_;
  if (enrol_live_nodes(next, view) || derives_pools(next, view)) {
    begin({std::move(next)});
  } else if (!proposals_.empty()) {
    proposal change = std::move(proposals_.front());
    proposals_.pop_front();
    take_up(std::move(change), view);
  } else if (auto steps = judge_rollouts(next, known); !steps.empty()) {
    begin({.state = std::move(next), .events = std::move(steps)});
  } else if (auto events = adopt_measurements(next, view);
             (pin_weights(next, view) || !events.empty()) && settings_.fits_in_store(next)) {
    begin({.state = std::move(next), .events = std::move(events)});
  } else {
    return false;
  }
  return true;
}

bool office::claim(const cluster_view& view) {
  was_outranked_ = was_outranked_ || reign_;
  reign_.reset();
  // Two leaders on different stores would otherwise outbid each other without end.
  if (was_outranked_ && view.leader.value_or(view.self) != view.self) {
    return false;
  }
  std::optional<desired_state> next = recall_state(state_, view);
  if (!next) {
    if (view.leader && !std::exchange(has_told_of_rival_, true)) {
      record("leader_waiting", fmt::format("is elected in a new store, and waits until node {} no "
                                           "longer leads in the old one",
                                           *view.leader));
    }
    return false;
  }
  if (next->recalled_version > state_.version) {
    record("state_recalled",
           fmt::format("found a new store, and goes on from version {}, which a node remembered",
                       next->version));
  }
  next->term = std::max(next->term, highest_term(view)) + 1;
  begin({.state = std::move(*next), .is_claim = true});
  return true;
}

void office::take_up(proposal change, const cluster_view& view) {
  desired_state next = state_;
  ++next.version;
  if (!change.edit(next, view)) {
    effects_.emplace_back(answer_proposal{std::move(change.done)});
    return;
  }
  next.term = std::max(next.term, state_.term);
  const bool is_claim = next.term > state_.term;
  begin({std::move(next), std::move(change.done), is_claim});
}

bool office::derives_pools(desired_state& next, const cluster_view& view) const {
  const bool has_changed = derive_media_pools(next, view);
  if (has_changed && !settings_.fits_in_store(next)) {
    next = state_;
    return false;
  }
  return has_changed;
}

std::vector<event> office::judge_rollouts(desired_state& next, const outlook& known) {
  return known.advice ? judge_.advance(next, known.view, *known.advice, known.now)
                      : std::vector<event>();
}

void office::begin(save next) {
  effects_.emplace_back(store_state{next.state});
  saving_ = std::move(next);
}

void office::record(std::string kind, const std::string& words) {
  effects_.emplace_back(event{std::move(kind), node_, "node " + node_ + " " + words});
}

} // namespace troupe::cluster
