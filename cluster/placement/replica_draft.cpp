#include "cluster/placement/replica_draft.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "config/runtime_rules.hpp"

namespace troupe::cluster {
namespace {

std::variant<assignment, obstacle> draft_for(const endpoint_record& endpoint, replica_role role,
                                             const model_summary& model) {
  const config::endpoint_settings& settings = endpoint.settings;
  if (const auto misfits = config::misfits_of(settings, model.runtime); !misfits.empty()) {
    return obstacle{hindrance::model,
                    fmt::format("{}: {}", misfits.front().key, misfits.front().reason)};
  }
  const config::runtime_kind runtime = settings.runtime.kind.value_or(model.runtime);
  const std::uint64_t packed_bytes =
      model.parameters * (settings.quantize == config::quantize_choice::int8 ? 1 : 2);
  return assignment{
      .revision = endpoint.revision,
      .settings = settings,
      .weight_bytes = runtime == config::runtime_kind::troupe ? packed_bytes : model.file_bytes,
      .role = role,
      .runtime = runtime};
}

} // namespace

std::variant<assignment, obstacle> draft_replica(const endpoint_record& endpoint, replica_role role,
                                                 const cluster_view& view) {
  const config::endpoint_settings& settings = endpoint.settings;
  std::variant<model_summary, obstacle> found =
      obstacle{hindrance::passing, "its model is being fetched"};
  for (const node_view& node : view.nodes) {
    // It may turn out to run this endpoint already.
    if (node.state == node_state::joining) {
      return obstacle{hindrance::passing, "node " + node.name() + " has yet to be heard from"};
    }
    for (const model_summary& summary : node.status.models) {
      if (summary.model != settings.model) {
        continue;
      }
      if (!summary.error) {
        found = summary;
      } else if (node.is_alive() && std::holds_alternative<obstacle>(found)) {
        found = obstacle{hindrance::model, *summary.error};
      }
    }
  }
  if (!config::needs_model_files(settings)) {
    return draft_for(endpoint, role, {});
  }
  if (const auto* why = std::get_if<obstacle>(&found)) {
    return *why;
  }
  return draft_for(endpoint, role, std::get<model_summary>(found));
}

drain_mode drain_of(const node_view& node, const desired_state& desired) {
  const node_record* record = find_named(desired.nodes, node.name());
  if (record != nullptr && record->drain != drain_mode::none) {
    return record->drain;
  }
  return node.status.is_stopping ? drain_mode::gentle : drain_mode::none;
}

bool can_host(const node_view& node, const config::endpoint_settings& settings,
              const desired_state& desired) {
  return node.is_alive() && drain_of(node, desired) == drain_mode::none &&
         std::ranges::includes(node.status.settings.labels, settings.node_labels);
}

} // namespace troupe::cluster
