#include "cluster/routing/router.hpp"

#include <algorithm>
#include <limits>
#include <span>
#include <tuple>
#include <utility>

#include <fmt/core.h>

namespace troupe::cluster {
namespace {

/// Finding a sender looks at every replica, so it is done for only so many equally good receivers.
constexpr std::size_t equals_tried = 8;

} // namespace

route_effects router::follow(const cluster_view& view, time_point now) {
  for (auto& [location, target] : targets_) {
    target.close();
  }
  for (const node_view& node : view.nodes) {
    for (const replica_view& replica : node.status.replicas) {
      if (node.is_alive() &&
          (replica.state == replica_state::ready || replica.state == replica_state::draining)) {
        targets_[{replica.id, node.name()}].follow(replica, node, now);
      }
    }
  }
  std::erase_if(targets_, [](const auto& entry) { return entry.second.is_unused(); });
  route_effects effects = place_waiting(now);
  suggest_moves(now, effects);
  return effects;
}

route_effects router::route(route_request request, time_point now) {
  route_effects effects;
  if (place(request, now, effects)) {
    return effects;
  }
  if (request.wishes.leaves) {
    return {fail_attempt{request.attempt, dispatch_failure::no_replica,
                         "no replica can take the stream over"}};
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

route_effects router::finish(attempt_id attempt, time_point now) {
  if (const auto found = placed_.find(attempt); found != placed_.end()) {
    route_target& target = found->second.target->second;
    // During a pause it may be older news than the loss, and attempts may be waiting for its end.
    if (!target.paused_until()) {
      target.trust();
    }
    cancel(attempt, now);
  }
  return {};
}

route_effects router::cancel(attempt_id attempt, time_point /*now*/) {
  if (const auto entry = placed_.extract(attempt)) {
    const placement& where = entry.mapped();
    where.target->second.release(where.cost, where.alone);
    return {};
  }
  for (waiting_line* line : {&resumed_, &fresh_}) {
    std::erase_if(*line, [&](const auto& waiting) { return waiting.request.attempt == attempt; });
  }
  return {};
}

route_effects router::lose(const attempt_loss& loss, time_point now) {
  const auto reason = loss.kind == loss_kind::crash ? dispatch_failure::replica_crashed
                                                    : dispatch_failure::replica_lost;
  route_effects effects;
  std::optional<replica_location> failed;
  for (const attempt_id attempt : loss.attempts) {
    if (const auto found = placed_.find(attempt); found != placed_.end()) {
      failed = found->second.target->first;
      cancel(attempt, now);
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

std::ranges::subrange<router::target_map::iterator> router::targets_of(
    const std::string& endpoint) {
  constexpr auto past_any_index = std::numeric_limits<std::uint32_t>::max();
  return {targets_.lower_bound({{endpoint, 0}}),
          targets_.lower_bound({{endpoint, past_any_index}})};
}

std::optional<router::choice> router::choose(const route_request& request, time_point now) {
  const route_wishes& wishes = request.wishes;
  const auto left = wishes.leaves ? targets_.find(*wishes.leaves) : targets_.end();
  // A stream in mid-move has left its replica, and all others of its model may be draining by now.
  const auto is_eligible = [&](const route_target& target) {
    return wishes.leaves
               ? left != targets_.end() && can_succeed(target, left->second)
               : target.serves(wishes.model) || (wishes.joins && target.finishes(wishes.model));
  };
  const auto rank = [&](const target_map::value_type& entry) {
    const route_target& target = entry.second;
    const bool may_try = !wishes.is_resumed && !target.has_attempts();
    const bool has_precopy = wishes.joins == entry.first.replica;
    return std::tuple{!target.serves(wishes.model) && !has_precopy,
                      target.is_in_doubt(now) && !may_try,
                      target.is_prefill(),
                      !has_precopy,
                      target.is_on_draining_node(),
                      !wishes.numerics_id.empty() && target.numerics_id() != wishes.numerics_id,
                      target.runs_suspects() != request.alone,
                      target.load(),
                      request.prompt.tokens - target.kv().cached_tokens(request.prompt)};
  };
  std::vector<target_map::iterator> equals;
  decltype(rank(*left)) best_rank;
  const auto targets = targets_of(request.endpoint);
  for (auto entry = targets.begin(); entry != targets.end(); ++entry) {
    if (!is_eligible(entry->second)) {
      continue;
    }
    const auto own_rank = rank(*entry);
    if (equals.empty() || own_rank < best_rank) {
      best_rank = own_rank;
      equals.assign({entry});
    } else if (own_rank == best_rank) {
      equals.push_back(entry);
    }
  }
  return break_tie(request, std::move(equals), now);
}

std::optional<router::choice> router::break_tie(const route_request& request,
                                                std::vector<target_map::iterator> equals,
                                                time_point now) {
  const auto tried = std::span(equals).first(std::min(equals.size(), equals_tried));
  std::ranges::partial_sort(equals, equals.begin() + std::ssize(tried), {}, [](const auto& entry) {
    return std::tuple<std::uint64_t, const replica_location&>(entry->second.last_turn(),
                                                              entry->first);
  });
  const auto remoteness = [](const choice& each) {
    return std::pair(!each.help, each.help ? each.help->distance : proximity::node);
  };
  std::optional<choice> best;
  for (const target_map::iterator entry : tried) {
    const choice candidate{entry, find_help(request, entry->second, now)};
    if (!best || remoteness(candidate) < remoteness(*best)) {
      best = candidate;
    }
  }
  return best;
}

bool router::place(const route_request& request, time_point now, route_effects& effects) {
  const std::optional<choice> found = choose(request, now);
  if (!found) {
    return false;
  }
  const auto chosen = found->target;
  place_attempt order{request.attempt, chosen->first, arrange_prompt(request, *found, now),
                      request.wishes.claim.is_guaranteed(), request.priority};
  chosen->second.take(request.sequences, request.alone, ++turns_);
  placed_.emplace(request.attempt, placement{chosen, request.sequences, request.alone});
  effects.emplace_back(std::move(order));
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
