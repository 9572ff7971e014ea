#include "cluster/health/sequence_progress.hpp"

#include <algorithm>
#include <utility>

namespace troupe::cluster {

void sequence_progress::open(engine::sequence_id id, const engine::sequence_request& request) {
  const rank place{engine::precedence_of(request), request.generated.empty(), arrivals_++};
  ranks_.emplace(id, place);
  entries_.emplace(place, entry{{id, request.prompt.size() + request.generated.size()}});
}

void sequence_progress::close(engine::sequence_id id) {
  if (const auto closed = ranks_.extract(id)) {
    entries_.erase(closed.mapped());
  }
}

void sequence_progress::step(const engine::engine_report& report) {
  const std::vector<engine::sequence_update>& updates = report.updates;
  ++steps_;
  for (const engine::sequence_id id : report.excused) {
    if (const auto found = ranks_.find(id); found != ranks_.end()) {
      entries_.at(found->second).last_served_step = steps_;
    }
  }
  for (const engine::sequence_update& update : updates) {
    if (const auto found = ranks_.find(update.id); found != ranks_.end()) {
      entry& served = entries_.at(found->second);
      served.last_served_step = steps_;
      served.standing.tokens += update.tokens.size();
      served.standing.missed_steps = 0;
    }
  }
  const auto unserved = std::ranges::find_if(
      entries_, [&](const auto& each) { return each.second.last_served_step != steps_; });
  if (report.was_held_up || unserved == entries_.end()) {
    return;
  }
  const rank place = unserved->first;
  const auto overtakes = [&](const engine::sequence_update& update) {
    const auto found = ranks_.find(update.id);
    return found != ranks_.end() && found->second > place && found->second.arrival > place.arrival;
  };
  if (leads(place) || std::ranges::any_of(updates, overtakes)) {
    ++unserved->second.standing.missed_steps;
  }
}

bool sequence_progress::leads(const rank& place) const {
  const auto oldest_new = entries_.lower_bound({.urgency = place.urgency, .is_new = true});
  return place == entries_.begin()->first &&
         (oldest_new == entries_.end() || oldest_new->first.urgency > place.urgency ||
          oldest_new->first.arrival >= place.arrival);
}

std::optional<sequence_standing> sequence_progress::most_overdue() const {
  const auto found = std::ranges::max_element(entries_, [](const auto& left, const auto& right) {
    return std::pair(left.second.standing.missed_steps, right.first.arrival) <
           std::pair(right.second.standing.missed_steps, left.first.arrival);
  });
  return found == entries_.end() ? std::nullopt : std::optional(found->second.standing);
}

} // namespace troupe::cluster
