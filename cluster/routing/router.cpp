#include "cluster/routing/router.hpp"

#include <tuple>
#include <utility>

#include <fmt/core.h>

namespace troupe::cluster {

route_effects router::route(route_request request, time_point now) {
  if (const auto replica = least_loaded(request.endpoint)) {
    return {place(request, *replica)};
  }
  if (waiting_.size() >= limits_.queue_length) {
    return {fail_attempt{request.attempt, dispatch_failure::queue_full,
                         fmt::format("no replica of {} is ready, and the limit of {} waiting "
                                     "requests is reached; try again shortly",
                                     request.endpoint, limits_.queue_length)}};
  }
  waiting_.push_back({std::move(request), now + limits_.patience});
  return {};
}

void router::finish(attempt_id attempt) {
  if (const auto found = placed_.find(attempt); found != placed_.end()) {
    targets_.at(found->second.replica).load -= found->second.cost;
    placed_.erase(found);
    return;
  }
  std::erase_if(waiting_, [&](const auto& waiting) { return waiting.request.attempt == attempt; });
}

route_effects router::open(const replica_id& replica) {
  targets_[replica].is_open = true;
  route_effects effects;
  for (auto& waiting : std::exchange(waiting_, {})) {
    if (waiting.request.endpoint == replica.endpoint) {
      effects.emplace_back(place(waiting.request, replica));
    } else {
      waiting_.push_back(std::move(waiting));
    }
  }
  return effects;
}

void router::close(const replica_id& replica) {
  if (const auto found = targets_.find(replica); found != targets_.end()) {
    found->second.is_open = false;
  }
}

route_effects router::lose(const replica_id& replica) {
  route_effects effects;
  for (const auto& [attempt, where] : placed_) {
    if (where.replica == replica) {
      effects.emplace_back(fail_attempt{attempt, dispatch_failure::replica_lost,
                                        fmt::format("replica {} was lost", to_string(replica))});
    }
  }
  std::erase_if(placed_, [&](const auto& entry) { return entry.second.replica == replica; });
  targets_.erase(replica);
  return effects;
}

route_effects router::expire(time_point now) {
  route_effects effects;
  while (!waiting_.empty() && waiting_.front().deadline <= now) {
    const route_request& request = waiting_.front().request;
    effects.emplace_back(fail_attempt{
        request.attempt, dispatch_failure::no_replica,
        fmt::format("no replica of {} became ready within {} s; /admin/v1/replicas says why",
                    request.endpoint, limits_.patience.count())});
    waiting_.pop_front();
  }
  return effects;
}

std::optional<time_point> router::next_deadline() const {
  if (waiting_.empty()) {
    return std::nullopt;
  }
  return waiting_.front().deadline;
}

std::optional<replica_id> router::replica_of(attempt_id attempt) const {
  const auto found = placed_.find(attempt);
  if (found == placed_.end()) {
    return std::nullopt;
  }
  return found->second.replica;
}

std::optional<replica_id> router::least_loaded(const std::string& endpoint) const {
  const auto rank = [](const target& candidate) {
    return std::tuple{candidate.load, candidate.last_turn};
  };
  auto best = targets_.end();
  for (auto entry = targets_.lower_bound({endpoint, 0});
       entry != targets_.end() && entry->first.endpoint == endpoint; ++entry) {
    if (entry->second.is_open &&
        (best == targets_.end() || rank(entry->second) < rank(best->second))) {
      best = entry;
    }
  }
  if (best == targets_.end()) {
    return std::nullopt;
  }
  return best->first;
}

place_attempt router::place(const route_request& request, const replica_id& replica) {
  target& chosen = targets_.at(replica);
  chosen.load += request.cost;
  chosen.last_turn = ++turns_;
  placed_.emplace(request.attempt, placement{replica, request.cost});
  return {request.attempt, replica};
}

} // namespace troupe::cluster
