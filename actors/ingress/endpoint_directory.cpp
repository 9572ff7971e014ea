#include "actors/ingress/endpoint_directory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <utility>

#include "engine/model/checkpoint.hpp"
#include "engine/types/request_error.hpp"
#include "transport/json/json_text.hpp"

namespace troupe::actors {

std::shared_ptr<const served_endpoint> load_endpoint(const endpoint_view& view) {
  const std::uint32_t own_limit = engine::open_checkpoint(view.source).shape.max_context;
  const std::uint32_t max_context = std::min(view.max_context.value_or(own_limit), own_limit);
  return std::make_shared<const served_endpoint>(
      served_endpoint{view, {engine::text_model(view.source), max_context}, std::time(nullptr)});
}

bool endpoint_scope::has(const std::string& endpoint) const {
  return !names || std::ranges::find(*names, endpoint) != names->end();
}

void endpoint_directory::add(std::shared_ptr<const served_endpoint> endpoint) {
  const std::scoped_lock lock(mutex_);
  withheld_.erase(endpoint->view.name);
  // A swap, so that an endpoint that is replaced is freed outside the lock.
  endpoints_[endpoint->view.name].swap(endpoint);
}

void endpoint_directory::withhold(const std::string& endpoint, std::string reason) {
  const std::scoped_lock lock(mutex_);
  endpoints_.erase(endpoint);
  withheld_[endpoint] = std::move(reason);
}

void endpoint_directory::remove(const std::string& endpoint) {
  const std::scoped_lock lock(mutex_);
  endpoints_.erase(endpoint);
  withheld_.erase(endpoint);
}

void endpoint_directory::set_view(std::shared_ptr<const cluster::cluster_view> view) {
  decltype(replicas_) summaries;
  for (const cluster::replica_view& replica : view->replicas()) {
    replica_summary& summary = summaries[{replica.id.endpoint, replica.model}];
    summary.has_ready = summary.has_ready || replica.state == cluster::replica_state::ready;
    if (replica.facts) {
      const std::uint64_t tokens = std::uint64_t{replica.facts->kv_blocks} * engine::block_tokens;
      summary.pool_tokens = std::min(summary.pool_tokens.value_or(tokens), tokens);
    }
  }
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
    return named->second;
  }
  const auto held = withheld_.find(wanted);
  if (held != withheld_.end() && scope.has(wanted)) {
    throw request_error(
        request_fault::unavailable, "",
        fmt::format("The model '{}' cannot be served now: {}.", held->first, held->second));
  }
  const auto is_own = [&](const auto& each) { return scope.has(each.first); };
  const auto own_count =
      std::ranges::count_if(endpoints_, is_own) + std::ranges::count_if(withheld_, is_own);
  bool exists = named != endpoints_.end() || held != withheld_.end();
  std::string names;
  for (const auto& [name, endpoint] : endpoints_) {
    exists = exists || endpoint->view.model == model;
    if (!scope.has(name)) {
      continue;
    }
    if (model ? endpoint->view.model == *model : own_count == 1) {
      return endpoint;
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

bool endpoint_directory::has_ready_replica(const std::string& endpoint,
                                           const std::string& model) const {
  const std::scoped_lock lock(mutex_);
  const auto found = replicas_.find({endpoint, model});
  return found != replicas_.end() && found->second.has_ready;
}

std::optional<std::uint64_t> endpoint_directory::pool_tokens(const endpoint_view& endpoint) const {
  const std::scoped_lock lock(mutex_);
  const auto found = replicas_.find({endpoint.name, endpoint.model});
  return found == replicas_.end() ? std::nullopt : found->second.pool_tokens;
}

ingress_phase endpoint_directory::phase() const {
  const std::scoped_lock lock(mutex_);
  return phase_;
}

} // namespace troupe::actors
