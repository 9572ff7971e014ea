#include "cluster/routing/router.hpp"

#include <tuple>
#include <utility>

#include <fmt/core.h>

namespace troupe::cluster {

route_effects router::follow(const cluster_view& view, time_point now) {
  for (auto& [location, target] : targets_) {
    target.close();
  }
  for (const node_view& node : view.nodes) {
    for (const replica_view& replica : node.status.replicas) {
      if (node.is_alive() && replica.state == replica_state::ready) {
        targets_[{replica.id, node.name()}].follow(replica, node);
      }
    }
  }
  std::erase_if(targets_, [](const auto& entry) { return entry.second.is_unused(); });
  return place_waiting(now);
}

route_effects router::route(route_request request, time_point now) {
  route_effects effects;
  if (place(request, now, effects)) {
    return effects;
  }
  // A resumed request was let in once already, and its client cannot repeat it.
  if (!request.wishes.is_resumed && fresh_.size() >= limits_.queue_length) {
    return {fail_attempt{request.attempt, dispatch_failure::queue_full,
                         fmt::format("no replica of {} is ready, and the limit of {} waiting "
                                     "requests is reached; try again shortly",
                                     request.endpoint, limits_.queue_length)}};
  }
  waiting_line& line = request.wishes.is_resumed ? resumed_ : fresh_;
  line.push_back({std::move(request), now + limits_.patience});
  wake_by(line.back().deadline);
  return {};
}

void router::finish(attempt_id attempt) {
  if (const auto found = placed_.find(attempt); found != placed_.end()) {
    route_target& target = found->second.target->second;
    // During a pause it may be older news than the loss, and attempts may be waiting for its end.
    if (!target.paused_until()) {
      target.trust();
    }
    cancel(attempt);
  }
}

void router::cancel(attempt_id attempt) {
  if (const auto entry = placed_.extract(attempt)) {
    const placement& where = entry.mapped();
    where.target->second.release(where.cost, where.alone);
    return;
  }
  for (waiting_line* line : {&resumed_, &fresh_}) {
    std::erase_if(*line, [&](const auto& waiting) { return waiting.request.attempt == attempt; });
  }
}

route_effects router::lose(const attempt_loss& loss, time_point now) {
  const auto reason = loss.kind == loss_kind::crash ? dispatch_failure::replica_crashed
                                                    : dispatch_failure::replica_lost;
  route_effects effects;
  std::optional<replica_location> failed;
  for (const attempt_id attempt : loss.attempts) {
    if (const auto found = placed_.find(attempt); found != placed_.end()) {
      failed = found->second.target->first;
      cancel(attempt);
      effects.emplace_back(fail_attempt{attempt, reason, loss.detail});
    }
  }
  if (failed) {
    shun(*failed, loss.kind, now);
    const std::size_t count = effects.size();
    effects.emplace_back(
        event{"requests_interrupted",
              loss.kind == loss_kind::node ? failed->node : to_string(failed->replica),
              fmt::format("{} {} another replica, as {}", count,
                          count == 1 ? "request needs" : "requests need", loss.detail)});
  }
  return effects;
}

route_effects router::lose_all(const std::string& detail) {
  route_effects effects;
  for (const auto& [attempt, where] : std::exchange(placed_, {})) {
    effects.emplace_back(fail_attempt{attempt, dispatch_failure::replica_lost, detail});
  }
  targets_.clear();
  return effects;
}

route_effects router::expire(time_point now) {
  next_deadline_.reset();
  for (auto& [location, target] : targets_) {
    target.end_pause_if_due(now);
    wake_by(target.paused_until());
  }
  route_effects effects = place_waiting(now);
  for (waiting_line* line : {&resumed_, &fresh_}) {
    for (; !line->empty() && line->front().deadline <= now; line->pop_front()) {
      const route_request& request = line->front().request;
      effects.emplace_back(fail_attempt{
          request.attempt, dispatch_failure::no_replica,
          fmt::format("no replica of {} became ready within {} s; /admin/v1/replicas says why",
                      request.endpoint, limits_.patience.count())});
    }
    if (!line->empty()) {
      wake_by(line->front().deadline);
    }
  }
  return effects;
}

router::target_map::iterator router::choose(const route_request& request, time_point now) {
  const std::string& numerics_id = request.wishes.numerics_id;
  const auto rank = [&](const route_target& target) {
    const bool may_try = !request.wishes.is_resumed && !target.has_attempts();
    return std::tuple{target.is_in_doubt(now) && !may_try,
                      target.is_on_draining_node(),
                      !numerics_id.empty() && target.numerics_id() != numerics_id,
                      target.runs_suspects() != request.alone,
                      target.load(),
                      target.last_turn()};
  };
  auto best = targets_.end();
  for (auto entry = targets_.lower_bound({{request.endpoint, 0}});
       entry != targets_.end() && entry->first.replica.endpoint == request.endpoint; ++entry) {
    if (entry->second.serves(request.wishes.model) &&
        (best == targets_.end() || rank(entry->second) < rank(best->second))) {
      best = entry;
    }
  }
  return best;
}

bool router::place(const route_request& request, time_point now, route_effects& effects) {
  const auto chosen = choose(request, now);
  if (chosen == targets_.end()) {
    return false;
  }
  chosen->second.take(request.cost, request.alone, ++turns_);
  placed_.emplace(request.attempt, placement{chosen, request.cost, request.alone});
  effects.emplace_back(place_attempt{request.attempt, chosen->first});
  if (request.alone) {
    const std::string replica = to_string(chosen->first.replica);
    effects.emplace_back(
        event{"request_isolated", replica,
              fmt::format("request {:016x} has been present at repeated crashes, and runs alone on "
                          "replica {}",
                          static_cast<std::uint64_t>(request.attempt.request), replica)});
  }
  return true;
}

route_effects router::place_waiting(time_point now) {
  route_effects effects;
  for (waiting_line* line : {&resumed_, &fresh_}) {
    for (waiting_request& waiting : std::exchange(*line, {})) {
      if (!place(waiting.request, now, effects)) {
        line->push_back(std::move(waiting));
      }
    }
  }
  return effects;
}

void router::shun(const replica_location& failed, loss_kind kind, time_point now) {
  for (auto& [location, target] : targets_) {
    if (kind == loss_kind::node ? location.node == failed.node : location == failed) {
      target.shun(now);
      wake_by(target.paused_until());
    }
  }
}

void router::wake_by(std::optional<time_point> deadline) {
  if (deadline && (!next_deadline_ || *deadline < *next_deadline_)) {
    next_deadline_ = deadline;
  }
}

} // namespace troupe::cluster
