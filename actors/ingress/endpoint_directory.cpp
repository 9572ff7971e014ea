#include "actors/ingress/endpoint_directory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "cluster/types/media_pool.hpp"
#include "engine/types/request_error.hpp"
#include "transport/json/json_text.hpp"

namespace troupe::actors {

bool endpoint_scope::has(const std::string& endpoint) const {
  return !names || std::ranges::find(*names, endpoint) != names->end();
}

void endpoint_directory::add(std::shared_ptr<const served_endpoint> endpoint) {
  const std::scoped_lock lock(mutex_);
  withheld_.erase(endpoint->view.name);
  drop_pair(endpoint->view.name);
  // A swap, so that an endpoint that is replaced is freed outside the lock.
  endpoints_[endpoint->view.name].swap(endpoint);
}

void endpoint_directory::add(const served_pair& pair) {
  const std::string& name = pair.current->view.name;
  const std::scoped_lock lock(mutex_);
  withheld_.erase(name);
  endpoints_[name] = pair.rollout.percent > 50 ? pair.current : pair.previous;
  pairs_[name] = pair;
  has_rollout_ = true;
}

void endpoint_directory::drop_pair(const std::string& endpoint) {
  pairs_.erase(endpoint);
  has_rollout_ = !pairs_.empty();
}

void endpoint_directory::withhold(const std::string& endpoint, std::string reason) {
  const std::scoped_lock lock(mutex_);
  endpoints_.erase(endpoint);
  drop_pair(endpoint);
  withheld_[endpoint] = std::move(reason);
}

void endpoint_directory::remove(const std::string& endpoint) {
  const std::scoped_lock lock(mutex_);
  endpoints_.erase(endpoint);
  drop_pair(endpoint);
  withheld_.erase(endpoint);
}

void endpoint_directory::set_view(std::shared_ptr<const cluster::cluster_view> view) {
  decltype(replicas_) summaries;
  for (const cluster::replica_view& replica : view->replicas()) {
    replica_summary& summary = summaries[{replica.id.endpoint, replica.revision}];
    summary.has_ready = summary.has_ready || replica.state == cluster::replica_state::ready;
    if (replica.facts) {
      const std::uint64_t tokens = std::uint64_t{replica.facts->kv_blocks} * engine::block_tokens;
      summary.pool_tokens = std::min(summary.pool_tokens.value_or(tokens), tokens);
    }
  }
  has_probation_ = std::ranges::any_of(view->desired().endpoints,
                                       [](const auto& each) { return each.probation != 0; });
  has_guards_ = std::ranges::any_of(view->desired().endpoints,
                                    [](const auto& each) { return !each.settings.guards.empty(); });
  const std::scoped_lock lock(mutex_);
  view_.swap(view);
  replicas_.swap(summaries);
}

void endpoint_directory::advance(ingress_phase phase) {
  const std::scoped_lock lock(mutex_);
  phase_ = std::max(phase_, phase);
}

std::shared_ptr<const served_endpoint> endpoint_directory::find(
    const std::optional<std::string>& model, const endpoint_scope& scope) const {
  using engine::request_error;
  using engine::request_fault;
  const std::scoped_lock lock(mutex_);
  const std::string wanted = model.value_or("");
  const auto named = endpoints_.find(wanted);
  if (named != endpoints_.end() && scope.has(wanted)) {
    return choose(named->second, scope.pick.get());
  }
  const auto held = withheld_.find(wanted);
  if (held != withheld_.end() && scope.has(wanted)) {
    throw endpoint_withheld(held->first, held->second);
  }
  const auto is_own = [&](const auto& each) { return scope.has(each.first); };
  const auto own_count =
      std::ranges::count_if(endpoints_, is_own) + std::ranges::count_if(withheld_, is_own);
  bool exists = named != endpoints_.end() || held != withheld_.end();
  std::string names;
  for (const auto& [name, endpoint] : endpoints_) {
    const bool has_model = model && runs(*endpoint, *model);
    exists = exists || has_model;
    if (!scope.has(name)) {
      continue;
    }
    if (model ? has_model : own_count == 1) {
      return choose(endpoint, scope.pick.get());
    }
    names += fmt::format("{}'{}'", names.empty() ? "" : ", ", name);
  }
  if (phase_ == ingress_phase::starting) {
    throw request_error(request_fault::unavailable, "",
                        "The server is still starting; try again once /ready answers 200.");
  }
  std::string served = names.empty() ? "no model is served" : "this server has " + names;
  if (scope.names) {
    served = "this key may use " + (names.empty() ? "no model that is served" : names);
  }
  if (!model) {
    throw request_error(request_fault::invalid, "model",
                        fmt::format("'model' is required; {}.", served));
  }
  throw request_error(exists ? request_fault::forbidden : request_fault::unknown_model, "model",
                      fmt::format("The model '{}' {}; {}.", transport::json::excerpt(*model),
                                  exists ? "is not allowed" : "does not exist", served));
}

bool endpoint_directory::is_ready(const served_endpoint& endpoint) const {
  const auto found = replicas_.find({endpoint.view.name, endpoint.view.revision});
  return found != replicas_.end() && found->second.has_ready;
}

bool endpoint_directory::runs(const served_endpoint& usual, const std::string& model) const {
  const auto found = pairs_.find(usual.view.name);
  return found == pairs_.end() ? usual.view.model == model
                               : found->second.current->view.model == model ||
                                     found->second.previous->view.model == model;
}

// A revision without a ready replica leaves its share to the other.
std::shared_ptr<const served_endpoint> endpoint_directory::choose(
    const std::shared_ptr<const served_endpoint>& usual, revision_pick* pick) const {
  const auto found = pairs_.find(usual->view.name);
  if (found == pairs_.end()) {
    if (const cluster::endpoint_record* record =
            pick != nullptr && view_
                ? cluster::find_named(view_->desired().endpoints, usual->view.name)
                : nullptr) {
      pick->endpoint = usual->view.name;
      pick->rollout = record->probation;
      pick->revision = usual->view.revision;
    }
    return usual;
  }
  const auto& [current, previous, rollout] = found->second;
  bool is_current = pick != nullptr ? pick->draw < rollout.percent : usual == current;
  if (pick != nullptr && pick->tried && rollout.percent % 100 != 0) {
    is_current = *pick->tried != current->view.revision;
  }
  if (is_ready(*current) != is_ready(*previous)) {
    is_current = is_ready(*current);
  }
  const std::shared_ptr<const served_endpoint>& chosen = is_current ? current : previous;
  if (pick != nullptr) {
    pick->endpoint = chosen->view.name;
    pick->rollout = rollout.id;
    pick->has_rival = true;
    pick->revision = chosen->view.revision;
    pick->is_proven = is_current == rollout.is_rollback;
  }
  return chosen;
}

bool endpoint_directory::has_alternative(const std::string& endpoint,
                                         std::uint64_t revision) const {
  const std::scoped_lock lock(mutex_);
  const auto found = endpoints_.find(endpoint);
  revision_pick again{.tried = revision};
  return found != endpoints_.end() && choose(found->second, &again)->view.revision != revision;
}

std::shared_ptr<const served_endpoint> endpoint_directory::find_default(
    const endpoint_scope& scope) const {
  const std::shared_ptr<const cluster::cluster_view> known = view();
  if (!known || known->desired().endpoints.empty()) {
    throw engine::request_error(engine::request_fault::unavailable, "", "No model is served yet.");
  }
  const cluster::desired_state& state = known->desired();
  // A state that an earlier release has saved names none.
  const std::string& name =
      state.default_endpoint.empty()
          ? std::ranges::min_element(state.endpoints, {}, &cluster::endpoint_record::revision)
                ->settings.name
          : state.default_endpoint;
  if (!scope.has(name)) {
    throw engine::request_error(engine::request_fault::forbidden, "",
                                "This key may not use the default endpoint; name one of its own, "
                                "as in /serving-endpoints/NAME/invocations.");
  }
  return find(name, scope);
}

std::vector<std::shared_ptr<const served_endpoint>> endpoint_directory::endpoints(
    const endpoint_scope& scope) const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<const served_endpoint>> all;
  for (const auto& [name, endpoint] : endpoints_) {
    if (scope.has(name)) {
      all.push_back(endpoint);
    }
  }
  return all;
}

std::shared_ptr<const cluster::cluster_view> endpoint_directory::view() const {
  const std::scoped_lock lock(mutex_);
  return view_;
}

std::shared_ptr<const config::endpoint_settings> endpoint_directory::settings_of(
    const std::string& endpoint) const {
  const std::shared_ptr<const cluster::cluster_view> known = view();
  const cluster::endpoint_record* record =
      known ? cluster::find_named(known->desired().endpoints, endpoint) : nullptr;
  if (record == nullptr) {
    throw engine::request_error(engine::request_fault::unknown_model, "model",
                                fmt::format("The model '{}' has just been deleted.", endpoint));
  }
  return {known, &record->settings};
}

bool endpoint_directory::has_outside_engine() const {
  const std::scoped_lock lock(mutex_);
  const auto is_outside = [](const auto& endpoint) {
    return config::is_outside(endpoint->view.source.runtime);
  };
  return std::ranges::any_of(std::views::values(endpoints_), is_outside) ||
         std::ranges::any_of(std::views::values(pairs_), [&](const served_pair& each) {
           return is_outside(each.current) || is_outside(each.previous);
         });
}

bool endpoint_directory::has_ready_replica(const std::string& endpoint,
                                           std::uint64_t revision) const {
  const std::scoped_lock lock(mutex_);
  const auto found = replicas_.find({endpoint, revision});
  return found != replicas_.end() && found->second.has_ready;
}

bool endpoint_directory::can_answer(const served_endpoint& endpoint) const {
  const std::scoped_lock lock(mutex_);
  const std::string pool = cluster::media_pool_of(endpoint.view.name);
  const auto workers = replicas_.find({pool, endpoint.view.revision});
  const bool lacks_pool = workers != replicas_.end() && !workers->second.has_ready;
  return phase_ != ingress_phase::draining && !lacks_pool &&
         (is_ready(endpoint) || (view_ && view_->is_asleep(endpoint.view.name)));
}

std::optional<std::string_view> endpoint_directory::why_not_ready() const {
  const ingress_phase now = phase();
  if (now != ingress_phase::ready) {
    return now == ingress_phase::starting ? "The server is still starting." : shutting_down;
  }
  const std::shared_ptr<const cluster::cluster_view> known = view();
  if (known->find_node(known->self)->state == cluster::node_state::draining) {
    return "This node is draining.";
  }
  if (known->is_cut_off()) {
    return "This node is cut off from all replicas.";
  }
  return std::nullopt;
}

std::optional<std::uint64_t> endpoint_directory::pool_tokens(const endpoint_view& endpoint) const {
  const std::scoped_lock lock(mutex_);
  const auto found = replicas_.find({endpoint.name, endpoint.revision});
  return found == replicas_.end() ? std::nullopt : found->second.pool_tokens;
}

ingress_phase endpoint_directory::phase() const {
  const std::scoped_lock lock(mutex_);
  return phase_;
}

} // namespace troupe::actors
