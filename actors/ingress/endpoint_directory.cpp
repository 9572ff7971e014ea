#include "actors/ingress/endpoint_directory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <utility>

#include "engine/model/checkpoint.hpp"
#include "engine/types/request_error.hpp"
#include "transport/json/json_text.hpp"

namespace troupe::actors {

std::shared_ptr<const served_endpoint> load_endpoint(const cluster::endpoint_view& view) {
  const std::uint32_t own_limit = engine::open_checkpoint(view.source).shape.max_context;
  const std::uint32_t max_context = std::min(view.max_context.value_or(own_limit), own_limit);
  return std::make_shared<const served_endpoint>(
      served_endpoint{view, {engine::text_model(view.source), max_context}, std::time(nullptr)});
}

void endpoint_directory::add(std::shared_ptr<const served_endpoint> endpoint) {
  const std::scoped_lock lock(mutex_);
  // A swap, so that an endpoint that is replaced is freed outside the lock.
  endpoints_[endpoint->view.name].swap(endpoint);
}

void endpoint_directory::set_replicas(const std::string& endpoint,
                                      std::vector<cluster::replica_view> replicas) {
  const std::scoped_lock lock(mutex_);
  replicas_[endpoint] = std::move(replicas);
}

void endpoint_directory::advance(ingress_phase phase) {
  const std::scoped_lock lock(mutex_);
  phase_ = std::max(phase_, phase);
}

std::shared_ptr<const served_endpoint> endpoint_directory::find(
    const std::optional<std::string>& model) const {
  using engine::request_error;
  using engine::request_fault;
  const std::scoped_lock lock(mutex_);
  if (const auto named = endpoints_.find(model.value_or("")); named != endpoints_.end()) {
    return named->second;
  }
  for (const auto& [name, endpoint] : endpoints_) {
    if (model ? endpoint->view.alias == *model : endpoints_.size() == 1) {
      return endpoint;
    }
  }
  if (phase_ == ingress_phase::starting) {
    throw request_error(request_fault::unavailable, "",
                        "The server is still starting; try again once /ready answers 200.");
  }
  std::string names;
  for (const auto& [name, endpoint] : endpoints_) {
    names += fmt::format("{}'{}'", names.empty() ? "" : ", ", name);
  }
  const std::string served = names.empty() ? "no model is served" : "this server has " + names;
  if (!model) {
    throw request_error(request_fault::invalid, "model",
                        fmt::format("'model' is required; {}.", served));
  }
  throw request_error(
      request_fault::unknown_model, "model",
      fmt::format("The model '{}' does not exist; {}.", transport::json::excerpt(*model), served));
}

std::vector<std::shared_ptr<const served_endpoint>> endpoint_directory::endpoints() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<const served_endpoint>> all;
  all.reserve(endpoints_.size());
  for (const auto& [name, endpoint] : endpoints_) {
    all.push_back(endpoint);
  }
  return all;
}

std::vector<cluster::replica_view> endpoint_directory::replicas() const {
  const std::scoped_lock lock(mutex_);
  std::vector<cluster::replica_view> all;
  for (const auto& [name, replicas] : replicas_) {
    all.insert(all.end(), replicas.begin(), replicas.end());
  }
  return all;
}

bool endpoint_directory::has_ready_replica(const std::string& endpoint) const {
  const std::scoped_lock lock(mutex_);
  const auto found = replicas_.find(endpoint);
  return found != replicas_.end() &&
         std::ranges::count(found->second, cluster::replica_state::ready,
                            &cluster::replica_view::state) > 0;
}

std::optional<std::uint64_t> endpoint_directory::pool_tokens(const std::string& endpoint) const {
  const std::scoped_lock lock(mutex_);
  const auto found = replicas_.find(endpoint);
  if (found == replicas_.end()) {
    return std::nullopt;
  }
  std::optional<std::uint64_t> least;
  for (const cluster::replica_view& replica : found->second) {
    if (replica.facts) {
      const std::uint64_t tokens = std::uint64_t{replica.facts->kv_blocks} * engine::block_tokens;
      least = std::min(least.value_or(tokens), tokens);
    }
  }
  return least;
}

ingress_phase endpoint_directory::phase() const {
  const std::scoped_lock lock(mutex_);
  return phase_;
}

} // namespace troupe::actors
