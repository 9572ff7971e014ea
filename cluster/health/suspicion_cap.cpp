#include "cluster/health/suspicion_cap.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

namespace troupe::cluster {
namespace {

bool has_worker_of(const std::vector<replica_view>& replicas, const replica_view& wanted) {
  return std::ranges::any_of(replicas, [&](const replica_view& each) {
    return each.id == wanted.id && each.node == wanted.node && each.pid == wanted.pid;
  });
}

} // namespace

void suspicion_cap::follow(std::vector<replica_view> replicas) {
  replicas_ = std::move(replicas);
  const auto is_gone = [&](const replica_view& each) { return !has_worker_of(replicas_, each); };
  std::erase_if(killed_, is_gone);
  std::erase_if(drained_, is_gone);
}

std::optional<std::string> suspicion_cap::try_kill(const replica_view& replica, duration standing) {
  // A slow replica still serves its streams, so it holds up no stuck one.
  auto why_not = objection(replica, draining_replicas::do_not_count);
  if (why_not && standing < longest_hold) {
    return why_not;
  }
  killed_.push_back(replica);
  return std::nullopt;
}

std::optional<std::string> suspicion_cap::try_drain(const replica_view& replica) {
  auto why_not = objection(replica, draining_replicas::count);
  if (!why_not) {
    drained_.push_back(replica);
  }
  return why_not;
}

std::optional<std::string> suspicion_cap::objection(const replica_view& replica,
                                                    draining_replicas draining) const {
  std::size_t placed = 0;
  std::size_t out = 0;
  for (const replica_view& other : replicas_) {
    if (other.id.endpoint != replica.id.endpoint || other.state == replica_state::pending) {
      continue;
    }
    ++placed;
    if (other.id == replica.id.at_rank(0) &&
        (other.node == replica.node || replica.id.is_follower())) {
      continue;
    }
    const bool is_draining = other.state == replica_state::draining;
    const bool is_killed = has_worker_of(killed_, other) || (other.is_suspect && !is_draining);
    const bool is_drained = has_worker_of(drained_, other) || (other.is_suspect && is_draining);
    out += is_killed || (is_drained && draining == draining_replicas::count) ? 1 : 0;
  }
  const std::size_t limit = std::max<std::size_t>(placed / 3, 1);
  if (out < limit) {
    return std::nullopt;
  }
  return fmt::format("its endpoint has {} of {} replicas out on suspicion, and the limit is {}",
                     out, placed, limit);
}

} // namespace troupe::cluster
