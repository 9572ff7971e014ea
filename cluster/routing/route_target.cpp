#include "cluster/routing/route_target.hpp"

#include <algorithm>

namespace troupe::cluster {

void route_target::follow(const replica_view& replica, const node_view& node, time_point now) {
  if (incarnation_ != node.status.incarnation || pid_ != replica.pid) {
    trust();
    kv_.reset();
  }
  kv_.follow(replica, node, now);
  state_ = replica.state;
  role_ = replica.role;
  is_on_draining_node_ = node.state == node_state::draining;
  model_ = replica.model;
  numerics_id_ = replica.facts ? replica.facts->numerics_id : "";
  incarnation_ = node.status.incarnation;
  pid_ = replica.pid;
  if (replica.load != reported_) {
    // The report was taken at some moment since the last one. Subtracting the most that we had
    // there in that time keeps our own finished work from passing for another's.
    reported_ = replica.load;
    const std::uint64_t total = std::uint64_t{reported_.running} + reported_.waiting;
    foreign_load_ = total - std::min(total, own_peak_);
    own_peak_ = own_load_;
  }
}

void route_target::take(std::uint64_t cost, bool alone, std::uint64_t turn) {
  own_load_ += cost;
  own_peak_ = std::max(own_peak_, own_load_);
  suspects_ += alone ? 1 : 0;
  last_turn_ = turn;
}

void route_target::release(std::uint64_t cost, bool alone) {
  own_load_ -= cost;
  suspects_ -= alone ? 1 : 0;
}

void route_target::shun(time_point now) {
  if (paused_until()) {
    return;
  }
  duration pause = first_target_pause;
  if (setback_ && is_in_doubt(now)) {
    pause = std::min<duration>(2 * setback_->pause, longest_target_pause);
  }
  setback_ = setback{now, pause};
}

void route_target::end_pause_if_due(time_point now) {
  if (setback_ && now >= setback_->when + setback_->pause) {
    setback_->is_paused = false;
  }
}

std::optional<time_point> route_target::paused_until() const {
  if (!setback_ || !setback_->is_paused) {
    return std::nullopt;
  }
  return setback_->when + setback_->pause;
}

bool route_target::serves(const std::string& model) const {
  return state_ == replica_state::ready && !paused_until() && model_ == model;
}

bool route_target::finishes(const std::string& model) const {
  return state_ == replica_state::draining && !paused_until() && model_ == model;
}

bool route_target::is_in_doubt(time_point now) const {
  return setback_ && now < setback_->when + target_doubt_time;
}

} // namespace troupe::cluster
