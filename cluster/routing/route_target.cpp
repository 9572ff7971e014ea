#include "cluster/routing/route_target.hpp"

#include <algorithm>

#include "cluster/rollout/computation_id.hpp"

#include "cluster/cost/endpoint_terms.hpp"
#include "cluster/cost/prices.hpp"
#include "cluster/routing/model_key.hpp"

namespace troupe::cluster {

void route_target::follow(const replica_view& replica, const node_view& node,
                          const latency_targets& targets, time_point now) {
  if (incarnation_ != node.status.incarnation || pid_ != replica.pid) {
    trust();
    kv_.reset();
  }
  kv_.follow(replica, node, now);
  state_ = replica.state;
  role_ = replica.role;
  is_on_draining_node_ = node.state == node_state::draining;
  model_ = model_key(replica);
  revision_ = replica.revision;
  numerics_id_ = replica.facts ? replica.facts->numerics_id : "";
  computation_id_ = computation_id_of(replica);
  incarnation_ = node.status.incarnation;
  pid_ = replica.pid;
  const engine::step_costs costs = costs_of(replica);
  rates_ = seconds_on(costs);
  work_.follow(costs, kv_.pool_blocks(), targets.token_seconds, now);
  work_.follow(replica.load);
  jobs_.follow(costs, replica.facts ? replica.facts->slots : 0, replica.load);
  jobs_.limit_to(replica.concurrency.is_limit ? std::optional(replica.concurrency.target)
                                              : std::nullopt);
}

void route_target::follow(const ingress_company& company) {
  work_.follow(company);
  cache_share_ = 1 / (1 + company.echo);
}

void route_target::line_up(const route_request& request, const line_ticket& ticket,
                           double seconds) {
  line_.add(ticket, request.attempt, seconds);
  sequences_in_line_ += request.sequences;
  coming_.hold(request.prompt.blocks);
}

void route_target::leave_line(const route_request& request, const line_ticket& ticket) {
  line_.remove(ticket);
  sequences_in_line_ -= request.sequences;
  coming_.release(request.prompt.blocks);
  coming_.trim(0);
}

void route_target::take(const route_request& request, const attempt_demand& demand,
                        time_point ready_at, std::uint64_t turn, time_point now) {
  if (demand.job) {
    jobs_.add(request.attempt, *demand.job);
  } else {
    work_.add(request.attempt, demand, now);
  }
  kv_.hold(request.prompt, ready_at);
  const auto share = static_cast<std::uint64_t>(cache_share_ * kv_.pool_blocks());
  kv_.trim(share - std::min(share, work_.private_blocks()));
  suspects_ += request.alone ? 1 : 0;
  last_turn_ = turn;
}

void route_target::release(const route_request& request, time_point now) {
  if (request.is_job) {
    jobs_.remove(request.attempt);
  } else {
    work_.remove(request.attempt, now);
    work_.recount();
  }
  kv_.release(request.prompt);
  suspects_ -= request.alone ? 1 : 0;
}

std::optional<time_point> route_target::opening_for(const attempt_demand& demand,
                                                    time_point now) const {
  if (demand.job) {
    return jobs_.has_room(demand.is_guaranteed) ? std::optional(now) : std::nullopt;
  }
  return work_.opening_for(demand, kv_.held_blocks(), now);
}

prefix_match route_target::expected_match(const prompt_outline& prompt, time_point now) const {
  prefix_match match = kv_.match(prompt, now);
  if (!line_.empty()) {
    const std::size_t coming = coming_.match(prompt.blocks).cached;
    match.cached = std::max(match.cached, coming);
    match.held = std::max(match.held, coming);
  }
  return match;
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

bool route_target::fits(const route_wishes& wishes) const {
  return (wishes.revision == 0 || wishes.revision == revision_) && model_ == wishes.model;
}

bool route_target::serves(const route_wishes& wishes) const {
  return is_ready() && fits(wishes);
}

bool route_target::finishes(const route_wishes& wishes) const {
  return state_ == replica_state::draining && !paused_until() && fits(wishes);
}

bool route_target::is_in_doubt(time_point now) const {
  return setback_ && now < setback_->when + target_doubt_time;
}

} // namespace troupe::cluster
