#include "cluster/placement/replica_draft.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "cluster/placement/gpu_room.hpp"
#include "cluster/placement/media_pools.hpp"
#include "cluster/placement/replica_fit.hpp"
#include "cluster/types/media_pool.hpp"
#include "config/runtime_rules.hpp"

namespace troupe::cluster {
namespace {

/// A GPU whose node is down or broken counts too, so that the CPU never stands in for it unasked.
bool takes_gpu(const config::endpoint_settings& settings, config::runtime_kind runtime,
               const cluster_view& view) {
  if (runtime != config::runtime_kind::troupe || config::asks_for_cpu(settings)) {
    return config::asks_for_gpu(settings);
  }
  return config::asks_for_gpu(settings) ||
         std::ranges::any_of(view.nodes, [&](const node_view& node) {
           return suits_own_engine(node.status.capacity.gpus) &&
                  std::ranges::includes(node.status.settings.labels, settings.node_labels);
         });
}

/// With int8, a GPU has a float for each 64 weights, and keeps the tables in bf16.
std::uint64_t weight_bytes_of(const assignment& draft, engine::rank_id rank,
                              const model_summary& model) {
  const std::uint64_t parameters = model.outline.parameters_of(rank, model.parameters);
  if (draft.settings.quantize != config::quantize_choice::int8) {
    return 2 * parameters;
  }
  const std::uint64_t tables = rank.is_follower() ? 0 : model.outline.table_parameters;
  return parameters + (draft.is_on_gpu ? tables + ((parameters - tables) / 16) : 0);
}

assignment in_ranks(assignment draft, std::uint32_t count, const model_summary& model) {
  for (std::uint32_t rank = 0; rank < count && count > 1; ++rank) {
    draft.ranks.push_back({"", weight_bytes_of(draft, {rank, count}, model)});
  }
  draft.weight_bytes = weight_bytes_of(draft, {0, count}, model);
  return draft;
}

/// It goes by empty nodes, so that the number does not change with what else runs. If none fits, it
/// takes all GPUs of a node, so that the refusal tells what is really missing.
assignment in_fewest_ranks(const assignment& draft, const model_summary& model,
                           const cluster_view& view) {
  std::vector<host> hosts;
  std::size_t devices = 0;
  std::size_t most_on_a_node = 1;
  for (const node_view& node : view.nodes) {
    if (can_host(node, draft.settings, view.desired())) {
      hosts.push_back({&node});
      const std::size_t own = draft.is_on_gpu ? node.status.capacity.gpus.devices.size() : 1;
      devices += own;
      most_on_a_node = std::max(most_on_a_node, own);
    }
  }
  for (std::uint32_t count = 1; count <= std::min<std::size_t>(devices, model.outline.heads);
       ++count) {
    if (assignment split = in_ranks(draft, count, model); fits(split, hosts)) {
      return split;
    }
  }
  return in_ranks(draft, std::clamp<std::uint32_t>(model.outline.heads, 1, most_on_a_node), model);
}

std::variant<assignment, obstacle> draft_for(const endpoint_record& endpoint, replica_role role,
                                             const model_summary& model, const cluster_view& view) {
  const config::endpoint_settings& settings = endpoint.settings;
  if (is_media_pool(settings.name)) {
    return assignment{.revision = endpoint.revision,
                      .settings = settings,
                      .weight_bytes = model.outline.media_bytes.value_or(0),
                      .role = role,
                      .runtime = config::runtime_kind::media};
  }
  if (awaits_media_pool(endpoint, view)) {
    return obstacle{hindrance::passing, "its media pool is being set up"};
  }
  if (const auto misfits = config::misfits_of(settings, model.runtime); !misfits.empty()) {
    return obstacle{hindrance::model,
                    fmt::format("{}: {}", misfits.front().key, misfits.front().reason)};
  }
  const config::runtime_kind runtime = settings.runtime.kind.value_or(model.runtime);
  assignment draft{.revision = endpoint.revision,
                   .settings = settings,
                   .weight_bytes = model.file_bytes,
                   .role = role,
                   .runtime = runtime,
                   .is_on_gpu = takes_gpu(settings, runtime, view)};
  if (runtime != config::runtime_kind::troupe) {
    return draft;
  }
  const auto gpus = static_cast<std::uint32_t>(std::ceil(settings.resources.gpus.value_or(0)));
  const std::uint32_t usual = settings.tensor_parallel.value_or(gpus);
  const std::uint32_t ranks =
      role == replica_role::prefill ? settings.prefill_tensor_parallel.value_or(usual) : usual;
  if (ranks > std::max(model.outline.heads, 1U)) {
    return obstacle{hindrance::model,
                    fmt::format("tensor_parallel: each of {} workers needs a head, but the model "
                                "has {}; use fewer",
                                ranks, model.outline.heads)};
  }
  return ranks > 0 ? in_ranks(std::move(draft), ranks, model) : in_fewest_ranks(draft, model, view);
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
      // A node of an earlier release tells no outline.
      const auto* known = std::get_if<model_summary>(&found);
      if (!summary.error) {
        found = known != nullptr && summary.outline.heads == 0 && known->outline.heads > 0
                    ? *known
                    : summary;
      } else if (node.is_alive() && std::holds_alternative<obstacle>(found)) {
        found = obstacle{hindrance::model, *summary.error};
      }
    }
  }
  if (!config::needs_model_files(settings)) {
    return draft_for(endpoint, role, {}, view);
  }
  if (const auto* why = std::get_if<obstacle>(&found)) {
    return *why;
  }
  return draft_for(endpoint, role, std::get<model_summary>(found), view);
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
