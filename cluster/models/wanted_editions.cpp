#include "cluster/models/wanted_editions.hpp"

#include <algorithm>

#include "cluster/types/media_pool.hpp"
#include "config/runtime_rules.hpp"

namespace troupe::cluster {
namespace {

edition_wish first_wish(const config::endpoint_settings& settings) {
  if (is_media_pool(settings.name)) {
    return {std::nullopt, true};
  }
  return {settings.runtime.kind, config::needs_model_files(settings)};
}

} // namespace

std::map<model_edition, edition_wish> wanted_editions(const cluster_view& view) {
  std::map<model_edition, edition_wish> wishes;
  const auto add = [&](const config::endpoint_settings& settings, model_edition edition,
                       model_need need) -> edition_wish& {
    // A media pool runs on the very files of its owner.
    edition.endpoint = owner_of(edition.endpoint);
    edition_wish& wish = wishes.try_emplace(edition, first_wish(settings)).first->second;
    wish.need = std::max(wish.need, need);
    return wish;
  };
  const node_status& own = view.own();
  // Placing a replica takes its model's size, so the leader must not depend on an ingress for it.
  const bool is_only_surveyor =
      own.leads_in_term && std::ranges::none_of(view.nodes, [](const node_view& node) {
        return node.state != node_state::down && node.status.settings.http;
      });
  const model_need reading =
      own.settings.http || is_only_surveyor ? model_need::reading : model_need::none;
  const auto add_deployed = [&](const auto& record) {
    const config::endpoint_settings& settings = record.settings;
    edition_wish& wish = add(settings, {settings.name, record.revision, settings.model}, reading);
    wish.is_latest = true;
    wish.pinned = record.weights;
  };
  for (const endpoint_record& each : view.desired().endpoints) {
    if (is_media_pool(each.settings.name)) {
      continue;
    }
    add_deployed(each);
    if (each.previous && each.rollout) {
      add_deployed(*each.previous);
    }
  }
  if (view.order) {
    for (const assignment& each : view.order->spares) {
      add(each.settings, {each.replica.endpoint, each.revision, each.settings.model},
          model_need::running);
    }
  }
  for (const node_view& node : view.nodes) {
    const bool is_self = node.name() == view.self;
    if (!is_self && !node.is_alive()) {
      continue;
    }
    for (const assignment& each : node.status.assignments) {
      add(each.settings, {each.replica.endpoint, each.revision, each.settings.model},
          is_self ? model_need::running : model_need::none);
    }
  }
  // An endpoint's earlier model serves until its latest one does.
  for (const replica_view& each : view.replicas()) {
    const endpoint_record* latest = find_named(view.desired().endpoints, each.id.endpoint);
    if (latest != nullptr) {
      add(latest->settings, {each.id.endpoint, each.revision, each.model}, reading);
    }
  }
  return wishes;
}

} // namespace troupe::cluster
