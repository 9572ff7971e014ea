#include "cluster/admin/older_nodes.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "cluster/types/state_format.hpp"

namespace troupe::cluster {
namespace {

/// Of the state that a command would make from nothing.
struct format_asked {
  std::uint32_t operator()(const put_endpoint& command) const {
    return format_of({.endpoints = {{command.settings}}});
  }

  std::uint32_t operator()(const scale_endpoint& command) const {
    const scale_target& target = command.replicas;
    const bool is_plain = !target.prefill && !target.decode;
    const bool may_sleep = is_plain ? target.min == 0 : target.decode && target.decode->min == 0;
    return may_sleep || target.concurrency ? scaling_format : 1;
  }

  std::uint32_t operator()(const roll_back_endpoint& /*command*/) const { return scaling_format; }
  std::uint32_t operator()(const set_traffic& /*command*/) const { return scaling_format; }

  std::uint32_t operator()(const put_tenant& command) const {
    const config::tenant_settings& tenant = command.settings;
    return command.settings.keeps_key ? 2 : format_of({.tenants = {tenant}});
  }

  std::uint32_t operator()(const apply_settings& command) const {
    desired_state state;
    if (command.endpoints) {
      for (const config::endpoint_settings& settings : *command.endpoints) {
        state.endpoints.push_back({settings});
      }
    }
    if (command.tenants) {
      state.tenants.assign(command.tenants->begin(), command.tenants->end());
    }
    return std::max(format_of(state), command.default_endpoint ? 3U : 1U);
  }

  std::uint32_t operator()(const restore_backup& command) const {
    return format_of(command.backup);
  }

  template <class Command>
  std::uint32_t operator()(const Command& /*command*/) const {
    return std::is_base_of_v<add_key, Command> || std::is_same_v<Command, revoke_key> ? 2 : 1;
  }
};

} // namespace

std::string_view news_of_format(std::uint32_t format) {
  constexpr std::array<std::string_view, latest_format - 1> news{
      "targets or of a tenant's further keys, endpoints, limits and provisioning",
      "runtimes, of models at an address or of a default endpoint",
      "scaling to zero, of the keys for scaling or of rollouts",
      "GPUs or of tensor parallelism",
      "media pools or of guards",
      "request logs"};
  return news.at(format - 2);
}

std::optional<admin_outcome> refusal_for_older_nodes(const state_command& command,
                                                     const cluster_view& view) {
  const std::uint32_t format = std::visit(format_asked{}, command);
  const auto older = std::ranges::find_if(view.nodes, [&](const node_view& node) {
    return node.is_alive() && node.status.known_format < format;
  });
  if (older == view.nodes.end()) {
    return std::nullopt;
  }
  return admin_outcome{
      admin_fault::conflict,
      fmt::format("Node {} runs an older release, which knows nothing of {}; upgrade it first.",
                  older->name(), news_of_format(format))};
}

} // namespace troupe::cluster
