#include "cluster/routing/router.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

namespace troupe::cluster {
namespace {

router_place place_in(const cluster_view& view) {
  router_place place;
  for (const node_view& node : view.nodes) {
    if (node.name() == view.self) {
      place.region = node.status.settings.region;
      place.ingress = place.ingresses - 1;
    } else if (node.is_alive() && node.status.settings.http) {
      ++place.ingresses;
    }
  }
  return place;
}

endpoint_prospects prospects_of(const std::string& endpoint, const cluster_view& view) {
  endpoint_prospects prospects;
  if (const endpoint_record* record = find_named(view.desired().endpoints, endpoint)) {
    prospects.revisions = {record->revision};
  }
  for (const node_view& node : view.nodes) {
    for (const replica_view& replica : node.status.replicas) {
      if (node.is_alive() && replica.id.endpoint == endpoint &&
          replica.state != replica_state::draining) {
        prospects.revisions.insert(replica.revision);
        prospects.is_waking = prospects.is_waking ||
                              (replica.state == replica_state::starting && !replica.has_settled);
      }
    }
  }
  return prospects;
}

} // namespace

route_effects router::follow(const cluster_view& view, time_point now) {
  std::map<std::string, std::vector<sighted_replica>> sighted;
  for (const node_view& node : view.nodes) {
    for (const replica_view& replica : node.status.replicas) {
      if (node.is_alive() &&
          (replica.state == replica_state::ready || replica.state == replica_state::draining)) {
        endpoint(replica.id.endpoint);
        sighted[replica.id.endpoint].push_back({&replica, &node});
      }
    }
  }
  const auto terms = terms_in(view);
  const router_place place = place_in(view);
  const bool is_shared = view.desired().tenants.size() > 1;
  for (auto& [name, routes] : endpoints_) {
    // Equals then take turns across nodes, and not within one.
    std::ranges::stable_sort(sighted[name], {},
                             [](const auto& each) { return each.replica->id.index; });
    const auto found = terms.find(name);
    routes.expect(prospects_of(name, view));
    routes.measure(now);
    routes.follow(sighted[name], found == terms.end() ? endpoint_terms{} : found->second, place,
                  is_shared, now);
  }
  route_effects effects = take_effects();
  std::erase_if(endpoints_, [](const auto& entry) { return entry.second.is_unused(); });
  return effects;
}

void router::adopt(shard_plan plan) {
  if (const auto found = endpoints_.find(plan.domain.endpoint); found != endpoints_.end()) {
    found->second.replicas().adopt(std::move(plan));
  }
}

route_effects router::route(route_request request, time_point now) {
  endpoint_router& routes = endpoint(request.endpoint);
  attempts_.emplace(request.attempt, &routes);
  routes.route(std::move(request), now);
  return take_effects();
}

route_effects router::progress(std::span<const attempt_progress> news, time_point now) {
  std::map<endpoint_router*, std::vector<attempt_progress>> known;
  for (const attempt_progress& each : news) {
    if (const auto found = attempts_.find(each.attempt); found != attempts_.end()) {
      known[found->second].push_back(each);
    }
  }
  for (const auto& [routes, own] : known) {
    routes->progress(own, now);
  }
  return take_effects();
}

route_effects router::finish(attempt_id attempt, time_point now) {
  if (const auto entry = attempts_.extract(attempt)) {
    entry.mapped()->finish(attempt, now);
  }
  return take_effects();
}

route_effects router::cancel(attempt_id attempt, time_point now) {
  if (const auto entry = attempts_.extract(attempt)) {
    entry.mapped()->cancel(attempt, now);
  }
  return take_effects();
}

route_effects router::lose(const attempt_loss& loss, time_point now) {
  const auto reason = loss.kind == loss_kind::crash ? dispatch_failure::replica_crashed
                                                    : dispatch_failure::replica_lost;
  std::optional<replica_location> failed;
  std::size_t count = 0;
  for (const attempt_id attempt : loss.attempts) {
    if (is_placed(attempt)) {
      failed = attempts_.extract(attempt).mapped()->lose(attempt, reason, loss.detail, now);
      ++count;
    }
  }
  if (failed) {
    effects_.emplace_back(
        event{"requests_interrupted",
              loss.kind == loss_kind::node ? failed->node : to_string(failed->replica),
              fmt::format("{} {} another replica, as {}", count,
                          count == 1 ? "request needs" : "requests need", loss.detail)});
    for (auto& [name, routes] : endpoints_) {
      routes.shun(*failed, loss.kind, now);
    }
  }
  return take_effects();
}

route_effects router::lose_all(const std::string& detail, time_point now) {
  for (auto& [name, routes] : endpoints_) {
    routes.lose_all(detail, now);
  }
  return take_effects();
}

route_effects router::expire(time_point now) {
  for (auto& [name, routes] : endpoints_) {
    routes.expire(now);
  }
  return take_effects();
}

std::optional<time_point> router::next_deadline() const {
  std::optional<time_point> first;
  for (const auto& [name, routes] : endpoints_) {
    if (const std::optional<time_point> next = routes.next_deadline()) {
      first = std::min(first.value_or(*next), *next);
    }
  }
  return first;
}

bool router::is_placed(attempt_id attempt) const {
  const auto found = attempts_.find(attempt);
  return found != attempts_.end() && found->second->is_placed(attempt);
}

std::vector<shard_load> router::take_loads(time_point now) {
  std::vector<shard_load> loads;
  for (auto& [name, routes] : endpoints_) {
    routes.replicas().take_loads(now, loads);
  }
  return loads;
}

bool router::has_waiting() const {
  return std::ranges::any_of(endpoints_,
                             [](const auto& each) { return each.second.has_waiting(); });
}

std::vector<endpoint_use> router::use(time_point now) const {
  std::vector<endpoint_use> all;
  for (const auto& [name, routes] : endpoints_) {
    if (endpoint_use own = routes.use(now); own != endpoint_use{name}) {
      all.push_back(std::move(own));
    }
  }
  return all;
}

endpoint_router& router::endpoint(const std::string& name) {
  return endpoints_.try_emplace(name, name, limits_, effects_).first->second;
}

route_effects router::take_effects() {
  for (const route_effect& effect : effects_) {
    if (const auto* failure = std::get_if<fail_attempt>(&effect)) {
      attempts_.erase(failure->attempt);
    }
  }
  return std::exchange(effects_, {});
}

} // namespace troupe::cluster
