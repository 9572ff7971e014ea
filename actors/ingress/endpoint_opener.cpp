#include "actors/ingress/endpoint_opener.hpp"

#include <algorithm>
#include <utility>

namespace troupe::actors {
namespace {

constexpr std::chrono::seconds reload_pause{30};

std::optional<std::string> fetch_error(const cluster::cluster_view& view,
                                       const std::string& model) {
  const std::vector<cluster::model_summary>& models = view.own().models;
  const auto found = std::ranges::find(models, model, &cluster::model_summary::model);
  return found == models.end() ? std::nullopt : found->error;
}

} // namespace

std::vector<endpoint_view> endpoint_opener::follow(const cluster::cluster_view& view,
                                                   cluster::time_point now) {
  const std::vector<cluster::endpoint_record>& wanted = view.desired().endpoints;
  std::erase_if(endpoints_, [&](const auto& entry) {
    const bool is_deleted = cluster::find_named(wanted, entry.first) == nullptr;
    if (is_deleted) {
      directory_.remove(entry.first);
    }
    return is_deleted;
  });

  std::vector<endpoint_view> to_load;
  std::set<std::string> names;
  for (const cluster::endpoint_record& endpoint : wanted) {
    const config::endpoint_settings& settings = endpoint.settings;
    names.insert(settings.name);
    progress& state = endpoints_[settings.name];
    const auto source = view.sources.find(settings.model);
    if (source == view.sources.end()) {
      state.error = fetch_error(view, settings.model);
    } else if (state.revision != endpoint.revision || now >= state.retry_at) {
      state = {.revision = endpoint.revision, .served_model = state.served_model};
      to_load.push_back(
          {settings.name, settings.model, endpoint.revision, source->second, settings.max_context});
    }
    serve_next_if_due(settings.name, state);
    if (!state.served_model) {
      directory_.withhold(settings.name, state.error.value_or("its model is still being loaded"));
    }
  }
  if (view.order && !known_at_start_) {
    known_at_start_ = std::move(names);
  }
  return to_load;
}

void endpoint_opener::loaded(std::shared_ptr<const served_endpoint> endpoint) {
  const auto found = endpoints_.find(endpoint->view.name);
  if (found != endpoints_.end() && found->second.revision == endpoint->view.revision) {
    found->second.next = std::move(endpoint);
  }
}

void endpoint_opener::refused(const endpoint_view& endpoint, const std::string& error,
                              cluster::time_point now) {
  const auto found = endpoints_.find(endpoint.name);
  if (found != endpoints_.end() && found->second.revision == endpoint.revision) {
    found->second.error = error;
    found->second.retry_at = now + reload_pause;
  }
}

bool endpoint_opener::has_started(const cluster::cluster_view& view,
                                  cluster::time_point now) const {
  if (!known_at_start_) {
    return false;
  }
  const std::vector<cluster::replica_view> replicas = view.replicas();
  const auto has_settled = [&](const cluster::endpoint_record& endpoint) {
    const std::string& name = endpoint.settings.name;
    const progress& state = endpoints_.at(name);
    const auto settled = std::ranges::count_if(replicas, [&](const cluster::replica_view& each) {
      return each.id.endpoint == name && each.has_settled;
    });
    return !known_at_start_->contains(name) ||
           ((state.served_model || state.error) && settled >= endpoint.settings.replicas.min);
  };
  return now >= deadline_ || std::ranges::all_of(view.desired().endpoints, has_settled);
}

void endpoint_opener::serve_next_if_due(const std::string& name, progress& state) {
  if (!state.next) {
    return;
  }
  const std::string& model = state.next->view.model;
  if (state.served_model.value_or(model) == model || directory_.has_ready_replica(name, model) ||
      !directory_.has_replica(name, *state.served_model)) {
    state.served_model = model;
    directory_.add(std::exchange(state.next, nullptr));
  }
}

} // namespace troupe::actors
