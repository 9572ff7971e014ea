#include "actors/ingress/endpoint_opener.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "config/replica_counts.hpp"

namespace troupe::actors {
namespace {

constexpr std::chrono::seconds reload_pause{30};

cluster::model_edition edition_of(const endpoint_view& wanted) {
  return {wanted.name, wanted.revision, wanted.model};
}

std::optional<std::string> fetch_error(const cluster::cluster_view& view,
                                       const endpoint_view& wanted) {
  const std::vector<cluster::model_claim>& claims = view.own().claims;
  const auto found = std::ranges::find(claims, edition_of(wanted), &cluster::model_claim::edition);
  return found == claims.end() ? std::nullopt : found->error;
}

/// Null while the node lacks its files.
const engine::model_source* source_of(const cluster::cluster_view& view,
                                      const endpoint_view& wanted) {
  const auto found = view.sources.find(cluster::source_key(edition_of(wanted)));
  return found == view.sources.end() ? nullptr : &found->second;
}

/// By its files, or while those are missing by a replica that has loaded them.
config::runtime_kind runtime_of(const endpoint_view& wanted, const cluster::cluster_view& view,
                                const std::vector<cluster::replica_view>& replicas) {
  if (const engine::model_source* source = source_of(view, wanted)) {
    return source->runtime;
  }
  for (const cluster::replica_view& each : replicas) {
    if (each.id.endpoint == wanted.name && each.revision == wanted.revision && each.facts) {
      return each.facts->runtime;
    }
  }
  return config::runtime_kind::troupe;
}

/// By model key. Of their sources only the runtime is filled in.
std::map<std::string, endpoint_view> editions_wanted(
    const cluster::endpoint_record& endpoint, const cluster::cluster_view& view,
    const std::vector<cluster::replica_view>& replicas) {
  const config::endpoint_settings& settings = endpoint.settings;
  std::map<std::string, endpoint_view> wanted;
  const auto add = [&](endpoint_view edition) {
    edition.source.runtime = runtime_of(edition, view, replicas);
    edition.protocol = settings.runtime.protocol;
    wanted.emplace(edition.key(), edition);
  };
  add({settings.name, settings.model, endpoint.revision, {}, settings.max_context});
  for (const cluster::replica_view& replica : replicas) {
    if (replica.id.endpoint == settings.name && replica.revision != endpoint.revision) {
      add({settings.name, replica.model, replica.revision});
    }
  }
  return wanted;
}

/// Whether enough of each role have been ready, or have failed for good.
bool have_settled(const cluster::endpoint_record& endpoint,
                  const std::vector<cluster::replica_view>& replicas) {
  const config::endpoint_settings& settings = endpoint.settings;
  std::uint32_t prefillers = 0;
  std::uint32_t decoders = 0;
  for (const cluster::replica_view& each : replicas) {
    if (each.id.endpoint == settings.name && each.has_settled) {
      const bool stands_in = each.role == cluster::replica_role::both && settings.split &&
                             each.revision == endpoint.revision;
      ++(each.role == cluster::replica_role::prefill || stands_in ? prefillers : decoders);
    }
  }
  return decoders >= config::wanted_decoders(settings) &&
         prefillers >= config::wanted_prefillers(settings);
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
  const std::vector<cluster::replica_view> replicas = view.replicas();
  for (const cluster::endpoint_record& endpoint : wanted) {
    names.insert(endpoint.settings.name);
    progress& state = endpoints_[endpoint.settings.name];
    std::map<std::string, endpoint_view> editions = editions_wanted(endpoint, view, replicas);
    std::erase_if(state.editions, [&](const auto& each) { return !editions.contains(each.first); });
    for (auto& [key, next] : editions) {
      edition& held = state.editions[key];
      const engine::model_source* source = source_of(view, next);
      if (source == nullptr) {
        held.error = fetch_error(view, next);
      } else if (held.revision != next.revision || now >= held.retry_at) {
        held = {.revision = next.revision, .loaded = held.loaded};
        next.source = *source;
        to_load.push_back(next);
      }
      held.is_latest = next.revision == endpoint.revision;
    }
    choose_edition(endpoint.settings.name, state);
  }
  if (view.order && !known_at_start_) {
    known_at_start_ = std::move(names);
  }
  return to_load;
}

void endpoint_opener::loaded(std::shared_ptr<const served_endpoint> endpoint) {
  if (edition* held = find_edition(endpoint->view)) {
    held->loaded = std::move(endpoint);
  }
}

void endpoint_opener::refused(const endpoint_view& endpoint, const std::string& error,
                              cluster::time_point now) {
  if (edition* held = find_edition(endpoint)) {
    held->error = error;
    held->retry_at = now + reload_pause;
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
    const bool has_loaded = std::ranges::all_of(
        state.editions, [](const auto& each) { return each.second.loaded || each.second.error; });
    return !known_at_start_->contains(name) || (has_loaded && have_settled(endpoint, replicas));
  };
  return now >= deadline_ || std::ranges::all_of(view.desired().endpoints, has_settled);
}

endpoint_opener::edition* endpoint_opener::find_edition(const endpoint_view& wanted) {
  const auto endpoint = endpoints_.find(wanted.name);
  if (endpoint == endpoints_.end()) {
    return nullptr;
  }
  const auto held = endpoint->second.editions.find(wanted.key());
  const bool is_awaited =
      held != endpoint->second.editions.end() && held->second.revision == wanted.revision;
  return is_awaited ? &held->second : nullptr;
}

/// A model with a ready replica comes first, then the one being served, unless the one that the
/// settings name is ready too.
void endpoint_opener::choose_edition(const std::string& endpoint, progress& state) {
  const auto merit = [&](const auto& entry) {
    const auto& [key, held] = entry;
    const bool is_ready = directory_.has_ready_replica(endpoint, key);
    const bool is_served = state.served && state.served->view.key() == key;
    return std::tuple(held.loaded != nullptr, is_ready, is_ready && held.is_latest, is_served,
                      held.is_latest);
  };
  const edition& best = std::ranges::max_element(state.editions, {}, merit)->second;
  if (best.loaded && best.loaded != state.served) {
    state.served = best.loaded;
    directory_.add(state.served);
  } else if (!best.loaded) {
    state.served = nullptr;
    directory_.withhold(endpoint, best.error.value_or("its model is still being loaded"));
  }
}

} // namespace troupe::actors
