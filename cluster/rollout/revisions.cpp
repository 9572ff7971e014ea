#include "cluster/rollout/revisions.hpp"

#include <algorithm>
#include <utility>

#include "cluster/types/state_format.hpp"

namespace troupe::cluster {
namespace {

bool can_roll_out(const cluster_view& view) {
  return std::ranges::none_of(view.nodes, [](const node_view& node) {
    return node.is_alive() && node.status.known_format < scaling_format;
  });
}

bool is_serving(const std::string& endpoint, std::uint64_t revision, const cluster_view& view) {
  return std::ranges::any_of(view.replicas(), [&](const replica_view& each) {
    return each.id.endpoint == endpoint && each.revision == revision &&
           each.state == replica_state::ready;
  });
}

bool has_served(const std::string& endpoint, std::uint64_t revision, const cluster_view& view) {
  return std::ranges::any_of(view.replicas(), [&](const replica_view& each) {
    return each.id.endpoint == endpoint && each.revision == revision &&
           (each.has_been_ready || each.state == replica_state::ready);
  });
}

} // namespace

void begin_revision(endpoint_record& endpoint, const config::endpoint_settings& settings,
                    std::uint64_t version, const cluster_view& view) {
  // A revision that had yet to take over is dropped, and the one before it stays the fallback.
  const std::optional<rollout_record> dropped = std::exchange(endpoint.rollout, std::nullopt);
  const bool is_restored = dropped && dropped->is_rollback;
  const bool has_fallback = dropped && dropped->percent < 100 && !is_restored;
  const bool works = is_restored || view.is_asleep(settings.name) ||
                     has_served(settings.name, endpoint.revision, view);
  if (works && !has_fallback) {
    endpoint.previous = {endpoint.settings, endpoint.revision, endpoint.weights};
  }
  if ((works || has_fallback) && can_roll_out(view)) {
    endpoint.rollout = {.id = version,
                        .goal = settings.scaling.traffic.value_or(rollout_steps.front())};
  }
  endpoint.settings = settings;
  if (!endpoint.rollout) {
    endpoint.settings.scaling.traffic.reset();
  }
  endpoint.version = version;
  endpoint.revision = version;
  endpoint.weights.clear();
  endpoint.probation = 0;
}

void roll_back(endpoint_record& endpoint, std::uint64_t version, const cluster_view& view) {
  revision_record restored =
      std::exchange(endpoint.previous, {{endpoint.settings, endpoint.revision, endpoint.weights}})
          .value();
  const std::optional<rollout_record> undone = std::exchange(endpoint.rollout, std::nullopt);
  endpoint.settings = config::with_live_keys(std::move(restored.settings), endpoint.settings);
  endpoint.settings.scaling.traffic.reset();
  endpoint.version = version;
  endpoint.revision = restored.revision;
  endpoint.weights = std::move(restored.weights);
  endpoint.probation = 0;
  if (can_roll_out(view)) {
    const bool is_at_hand = undone && undone->percent < 100 &&
                            is_serving(endpoint.settings.name, endpoint.revision, view);
    endpoint.rollout = {.id = version,
                        .percent = is_at_hand ? 100U : 0U,
                        .goal = 100,
                        .makes_room = undone && undone->makes_room,
                        .is_rollback = true};
  }
}

bool pin_weights(desired_state& state, const cluster_view& view) {
  bool has_changed = false;
  for (endpoint_record& endpoint : state.endpoints) {
    const model_edition edition{endpoint.settings.name, endpoint.revision, endpoint.settings.model};
    for (const node_view& node : view.nodes) {
      const model_claim* claim = node.status.find_claim(edition);
      if (node.is_alive() && claim != nullptr && claim->stage == claim_stage::held) {
        has_changed =
            std::exchange(endpoint.weights, claim->version) != claim->version || has_changed;
        break;
      }
    }
  }
  return has_changed;
}

} // namespace troupe::cluster
