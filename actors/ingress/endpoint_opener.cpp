#include "actors/ingress/endpoint_opener.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "cluster/types/media_pool.hpp"
#include "config/replica_counts.hpp"

namespace troupe::actors {
namespace {

constexpr std::chrono::seconds reload_pause{30};

cluster::model_edition edition_of(const endpoint_view& wanted) {
  return {wanted.name, wanted.revision, wanted.model};
}

std::optional<std::string> fetch_error(const cluster::cluster_view& view,
                                       const endpoint_view& wanted) {
  const cluster::model_claim* claim = view.own().find_claim(edition_of(wanted));
  return claim == nullptr ? std::nullopt : claim->error;
}

/// Null while the node lacks its files.
const engine::model_source* source_of(const cluster::cluster_view& view,
                                      const endpoint_view& wanted) {
  const auto found = view.sources.find(cluster::source_key(edition_of(wanted)));
  return found == view.sources.end() ? nullptr : &found->second;
}

/// By revision, without their sources.
std::map<std::uint64_t, endpoint_view> editions_wanted(
    const cluster::endpoint_record& endpoint, const std::vector<cluster::replica_view>& replicas) {
  std::map<std::uint64_t, endpoint_view> wanted;
  const auto add = [&](const config::endpoint_settings& settings, std::uint64_t revision) {
    wanted.emplace(revision, endpoint_view{settings.name,
                                           settings.model,
                                           revision,
                                           {},
                                           settings.max_context,
                                           settings.runtime.protocol});
  };
  add(endpoint.settings, endpoint.revision);
  const auto& previous = endpoint.previous;
  if (previous && endpoint.rollout) {
    add(previous->settings, previous->revision);
  }
  for (const cluster::replica_view& replica : replicas) {
    if (replica.id.endpoint != endpoint.settings.name || wanted.contains(replica.revision)) {
      continue;
    }
    config::endpoint_settings guessed{.name = replica.id.endpoint, .model = replica.model};
    guessed.runtime.protocol = endpoint.settings.runtime.protocol;
    add(previous && previous->revision == replica.revision ? previous->settings : guessed,
        replica.revision);
  }
  return wanted;
}

/// Whether enough of each role have been ready, or have failed for good.
bool have_settled(const cluster::endpoint_record& endpoint,
                  const std::vector<cluster::replica_view>& replicas, bool is_asleep) {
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
  return decoders >= std::max(config::wanted_decoders(settings), is_asleep ? 0U : 1U) &&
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
    if (cluster::is_media_pool(endpoint.settings.name)) {
      continue;
    }
    names.insert(endpoint.settings.name);
    progress& state = endpoints_[endpoint.settings.name];
    std::map<std::uint64_t, endpoint_view> editions = editions_wanted(endpoint, replicas);
    std::erase_if(state.editions, [&](const auto& each) { return !editions.contains(each.first); });
    for (auto& [revision, next] : editions) {
      edition& held = state.editions[revision];
      const engine::model_source* source = source_of(view, next);
      if (source == nullptr) {
        held.error = fetch_error(view, next);
      } else if (now >= held.load_at) {
        held = {.load_at = cluster::time_point::max()};
        next.source = *source;
        to_load.push_back(next);
      }
    }
    choose_edition(endpoint, state);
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
    held->load_at = now + reload_pause;
  }
}

std::vector<cluster::revision_trial> endpoint_opener::trials(
    const cluster::cluster_view& view) const {
  std::vector<cluster::revision_trial> all;
  for (const cluster::endpoint_record& endpoint : view.desired().endpoints) {
    const std::string& name = endpoint.settings.name;
    if (endpoint.probation != 0) {
      all.push_back({name, endpoint.probation, endpoint.revision});
    }
    if (!endpoint.rollout || !endpoint.previous || cluster::is_media_pool(name)) {
      continue;
    }
    for (const std::uint64_t revision : {endpoint.revision, endpoint.previous->revision}) {
      const edition& held = endpoints_.at(name).editions.at(revision);
      all.push_back({.endpoint = name,
                     .rollout = endpoint.rollout->id,
                     .revision = revision,
                     .is_loading = !held.loaded,
                     .load_error = held.loaded ? "" : held.error.value_or("")});
    }
  }
  return all;
}

bool endpoint_opener::has_started(const cluster::cluster_view& view,
                                  cluster::time_point now) const {
  if (!known_at_start_) {
    return false;
  }
  const std::vector<cluster::replica_view> replicas = view.replicas();
  const auto has_settled = [&](const cluster::endpoint_record& endpoint) {
    const std::string& name = endpoint.settings.name;
    const std::string owner = cluster::owner_of(name);
    const progress& state = endpoints_.at(owner);
    const bool has_loaded = std::ranges::all_of(
        state.editions, [](const auto& each) { return each.second.loaded || each.second.error; });
    return !known_at_start_->contains(owner) ||
           (has_loaded && have_settled(endpoint, replicas, view.is_asleep(name)));
  };
  return now >= deadline_ || std::ranges::all_of(view.desired().endpoints, has_settled);
}

endpoint_opener::edition* endpoint_opener::find_edition(const endpoint_view& wanted) {
  const auto endpoint = endpoints_.find(wanted.name);
  if (endpoint == endpoints_.end()) {
    return nullptr;
  }
  const auto held = endpoint->second.editions.find(wanted.revision);
  return held == endpoint->second.editions.end() ? nullptr : &held->second;
}

/// Outside a rollout, a revision with a ready replica comes first, and then the latest.
void endpoint_opener::choose_edition(const cluster::endpoint_record& endpoint, progress& state) {
  const std::string& name = endpoint.settings.name;
  if (endpoint.rollout && endpoint.previous) {
    const served_pair pair{state.editions.at(endpoint.revision).loaded,
                           state.editions.at(endpoint.previous->revision).loaded,
                           *endpoint.rollout};
    if (pair.current && pair.previous) {
      if (std::exchange(state.served, pair) != pair) {
        directory_.add(pair);
      }
      return;
    }
  }
  const auto merit = [&](const auto& entry) {
    const auto& [revision, held] = entry;
    const bool is_ready = directory_.has_ready_replica(name, revision);
    const bool is_latest = revision == endpoint.revision;
    return std::tuple(held.loaded != nullptr, is_ready, is_latest);
  };
  const edition& best = std::ranges::max_element(state.editions, {}, merit)->second;
  const served_pair sole{best.loaded};
  const bool is_news = std::exchange(state.served, sole) != sole;
  if (!best.loaded) {
    directory_.withhold(name, best.error.value_or("its model is still being loaded"));
  } else if (is_news) {
    directory_.add(best.loaded);
  }
}

} // namespace troupe::actors
