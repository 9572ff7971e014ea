#include "cluster/replicas/replica_set.hpp"

#include <algorithm>
#include <utility>

#include "engine/types/invariant.hpp"

namespace troupe::cluster {
namespace {

/// A node's start waits through this many failures that another try might cure.
constexpr std::uint32_t failed_starts_to_settle = 3;

} // namespace

replica_set::replica_set(const endpoint_plan& plan, const std::string& node) {
  invariant(!plan.placements.empty(), "an endpoint has a replica");
  for (const replica_placement& placement : plan.placements) {
    slot replica{.spec = plan.spec};
    replica.view.id = {plan.endpoint.name, static_cast<std::uint32_t>(slots_.size())};
    replica.view.node = node;
    if (const auto* grant = std::get_if<engine::resource_grant>(&placement)) {
      replica.spec.grant = *grant;
      replica.phase = paused{time_point::min()};
    } else {
      replica.view.state = replica_state::pending;
      replica.view.last_error = std::get<no_room>(placement).reason;
      replica.has_settled = true;
    }
    slots_.push_back(std::move(replica));
  }
}

replica_effects replica_set::tick(time_point now) {
  replica_effects effects;
  for (slot& replica : slots_) {
    const auto* pause = std::get_if<paused>(&replica.phase);
    if (pause == nullptr || pause->until > now) {
      continue;
    }
    if (replica.view.state == replica_state::failed) {
      ++replica.view.restarts;
    }
    replica.phase = starting{};
    replica.view.state = replica_state::starting;
    effects.emplace_back(launch_worker{replica.view.id, replica.spec});
  }
  settle(effects);
  return effects;
}

replica_effects replica_set::apply(const replica_id& replica, const replica_event& event,
                                   time_point now) {
  slot& subject = slots_.at(replica.index);
  replica_effects effects =
      std::visit([&](const auto& details) { return on(subject, details, now); }, event);
  settle(effects);
  return effects;
}

std::vector<replica_view> replica_set::views() const {
  std::vector<replica_view> views;
  views.reserve(slots_.size());
  for (const slot& replica : slots_) {
    views.push_back(replica.view);
  }
  return views;
}

replica_effects replica_set::on(slot& replica, const worker_started& event, time_point /*now*/) {
  replica.view.pid = event.pid;
  return {};
}

replica_effects replica_set::on(slot& replica, const worker_loaded& event, time_point now) {
  if (replica.view.state == replica_state::draining) {
    return {};
  }
  replica.phase = serving{now};
  replica.has_settled = true;
  replica.has_served = true;
  replica.view.state = replica_state::ready;
  replica.view.facts = event.facts;
  return {admit_traffic{replica.view.id}};
}

replica_effects replica_set::on(slot& replica, const worker_load_changed& event,
                                time_point /*now*/) {
  replica.view.load = event.load;
  return {};
}

replica_effects replica_set::on(slot& replica, const worker_leaving& /*event*/,
                                time_point /*now*/) {
  replica.view.state = replica_state::draining;
  return {withhold_traffic{replica.view.id}};
}

replica_effects replica_set::on(slot& replica, const worker_ended& event, time_point now) {
  const auto* service = std::get_if<serving>(&replica.phase);
  const time_point restart =
      now + (service != nullptr ? replica.backoff.after_crash(now - service->since)
                                : replica.backoff.after_failed_start());
  replica.phase = paused{restart};
  if (event.is_permanent || replica.backoff.failed_starts() >= failed_starts_to_settle) {
    replica.has_settled = true;
  }
  replica.view.state = replica_state::failed;
  replica.view.last_error = event.error;
  replica.view.pid.reset();
  replica.view.facts.reset();
  replica.view.load = {};
  return {await_restart{replica.view.id, restart, event.error}};
}

void replica_set::settle(replica_effects& effects) {
  if (has_settled_ || !std::ranges::all_of(slots_, &slot::has_settled)) {
    return;
  }
  has_settled_ = true;
  const bool any_served = std::ranges::any_of(slots_, &slot::has_served);
  effects.emplace_back(start_settled{any_served ? std::nullopt : slots_.front().view.last_error});
}

} // namespace troupe::cluster
