#include "cluster/placement/media_pools.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "cluster/types/media_pool.hpp"
#include "cluster/types/state_format.hpp"
#include "config/replica_counts.hpp"

namespace troupe::cluster {
namespace {

constexpr std::uint32_t usual_most_replicas = 8;
/// A job's size is only a guess at its work, and a long video on a small CPU takes minutes.
constexpr double vision_hang_seconds = 300;

/// Null unless a node has found that the model takes pictures on the runtime that it gets.
const model_summary* picture_model_of(const config::endpoint_settings& settings,
                                      const cluster_view& view) {
  for (const node_view& node : view.nodes) {
    for (const model_summary& model : node.status.models) {
      if (model.outline.media_bytes && model.model == settings.model &&
          settings.runtime.kind.value_or(model.runtime) == model.runtime) {
        return &model;
      }
    }
  }
  return nullptr;
}

bool can_have_pools(const cluster_view& view) {
  const auto is_older = [](const node_view& node) {
    return node.is_alive() && node.status.known_format < stage_format;
  };
  // Before its first order, a leader cannot tell.
  return view.order && allowed_format(view.desired()) >= stage_format &&
         std::ranges::none_of(view.nodes, is_older);
}

/// The pool's own for that revision, if it has one.
const config::endpoint_settings* settings_in(const endpoint_record* pool, std::uint64_t revision) {
  if (pool != nullptr && pool->revision == revision) {
    return &pool->settings;
  }
  const bool is_previous =
      pool != nullptr && pool->previous && pool->previous->revision == revision;
  return is_previous ? &pool->previous->settings : nullptr;
}

/// What is known of a revision is kept, since no node tells of a model just after it has started.
std::optional<revision_record> pool_revision(const revision_record& of,
                                             const config::endpoint_settings& live,
                                             const endpoint_record* pool,
                                             const cluster_view& view) {
  config::endpoint_settings settings;
  if (const config::endpoint_settings* known = settings_in(pool, of.revision)) {
    settings = *known;
  } else if (const model_summary* model = picture_model_of(of.settings, view);
             model != nullptr && can_have_pools(view)) {
    settings = {.name = media_pool_of(live.name),
                .model = of.settings.model,
                .device = config::device_choice::cpu,
                .resources = of.settings.media.resources,
                .node_labels = of.settings.media.node_labels,
                .env = of.settings.env,
                .runtime = {.kind = config::runtime_kind::media}};
    if (model->runtime == config::runtime_kind::troupe) {
      settings.runtime.hang_timeout_seconds = vision_hang_seconds;
    }
  } else {
    return std::nullopt;
  }
  settings.replicas = live.media.replicas.value_or(
      config::replica_range{std::min(config::wanted_decoders(live), 1U), usual_most_replicas});
  settings.scaling = {.scale_down_seconds = live.scaling.scale_down_seconds,
                      .traffic = live.scaling.traffic};
  return revision_record{std::move(settings), of.revision};
}

std::optional<endpoint_record> pool_for(const endpoint_record& owner, const endpoint_record* pool,
                                        const cluster_view& view) {
  auto current = pool_revision({owner.settings, owner.revision}, owner.settings, pool, view);
  auto previous = owner.rollout && owner.previous
                      ? pool_revision(*owner.previous, owner.settings, pool, view)
                      : std::nullopt;
  if (!current) {
    current.swap(previous);
  }
  if (!current) {
    return std::nullopt;
  }
  endpoint_record next = pool != nullptr ? *pool : endpoint_record{};
  next.settings = std::move(current->settings);
  next.version = owner.version;
  next.revision = current->revision;
  next.rollout = previous ? owner.rollout : std::nullopt;
  next.previous = std::move(previous);
  return next;
}

bool is_pool_record(const endpoint_record& endpoint) {
  return is_media_pool(endpoint.settings.name);
}

} // namespace

bool derive_media_pools(desired_state& state, const cluster_view& view) {
  const std::vector<endpoint_record> before = take_media_pools(state);
  std::vector<endpoint_record> after;
  for (const endpoint_record& owner : state.endpoints) {
    if (auto pool = pool_for(owner, find_named(before, media_pool_of(owner.settings.name)), view)) {
      after.push_back(std::move(*pool));
    }
  }
  const bool has_changed = !std::ranges::is_permutation(before, after);
  return_media_pools(std::move(after), state);
  return has_changed;
}

bool awaits_media_pool(const endpoint_record& endpoint, const cluster_view& view) {
  const config::endpoint_settings& settings = endpoint.settings;
  return picture_model_of(settings, view) != nullptr && can_have_pools(view) &&
         find_named(view.desired().endpoints, media_pool_of(settings.name)) == nullptr;
}

std::vector<endpoint_record> take_media_pools(desired_state& state) {
  std::vector<endpoint_record> pools;
  std::ranges::copy_if(state.endpoints, std::back_inserter(pools), is_pool_record);
  std::erase_if(state.endpoints, is_pool_record);
  return pools;
}

void return_media_pools(std::vector<endpoint_record> pools, desired_state& state) {
  const auto name = [](const endpoint_record& each) -> const std::string& {
    return each.settings.name;
  };
  for (endpoint_record& pool : pools) {
    if (find_named(state.endpoints, owner_of(name(pool))) != nullptr) {
      const auto place = std::ranges::lower_bound(state.endpoints, name(pool), {}, name);
      state.endpoints.insert(place, std::move(pool));
    }
  }
}

} // namespace troupe::cluster
