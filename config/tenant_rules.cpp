#include "config/tenant_rules.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "config/replica_counts.hpp"

namespace troupe::config {
namespace {

constexpr double units_per_replica = 100;
/// Sums of fractions may come out a little high.
constexpr double rounding_units = 1e-6;

const endpoint_settings* endpoint_named(const cluster_settings& cluster, const std::string& name) {
  const auto found = std::ranges::find(cluster.endpoints, name, &endpoint_settings::name);
  return found == cluster.endpoints.end() ? nullptr : &*found;
}

/// Absent unless every node that could run it states its `cpus`.
std::optional<std::uint32_t> stated_cores_for(const endpoint_settings& endpoint,
                                              const cluster_settings& cluster) {
  std::optional<std::uint32_t> cores;
  for (const node_settings& node : cluster.nodes) {
    if (std::ranges::includes(node.labels, endpoint.node_labels)) {
      if (!node.cpus) {
        return std::nullopt;
      }
      cores = cores.value_or(0) + *node.cpus;
    }
  }
  return cores;
}

std::optional<std::string> excess_of(double sold, const endpoint_settings& endpoint,
                                     const cluster_settings& cluster) {
  const std::uint32_t most = most_decoders(endpoint);
  const double replicas = (sold - rounding_units) / units_per_replica;
  if (replicas > most) {
    return fmt::format("its maximum of {} {}replica{} gives {:g}; raise that to {}, or sell less",
                       most, endpoint.split ? "decode " : "", most == 1 ? "" : "s",
                       most * units_per_replica, std::ceil(replicas));
  }
  const std::uint32_t each = endpoint.resources.cpus.value_or(1);
  if (const auto cores = stated_cores_for(endpoint, cluster); cores && replicas * each > *cores) {
    return fmt::format(
        "its nodes' cpus come to {}, which gives {:g} at {} a replica; add a node, or sell less",
        *cores, units_per_replica * *cores / each, each);
  }
  return std::nullopt;
}

} // namespace

void check_terms(const cluster_settings& cluster, const cluster_entries& entries) {
  for (std::size_t index = 0; index < cluster.tenants.size(); ++index) {
    const tenant_settings& tenant = cluster.tenants[index];
    const entry& table = entries.tenants[index];
    double sold = 0;
    for (const auto& [name, units] : tenant.provisioned) {
      sold += units;
      if (tenant.endpoints && std::ranges::count(*tenant.endpoints, name) == 0 &&
          !table["endpoints"].is_doubtful()) {
        table["provisioned"][name].report(
            "the tenant may not use that endpoint; add it to endpoints, or leave this out");
      }
    }
    if (const auto limit = tenant.limits.model_units; limit && *limit < sold) {
      table["limits"]["model_units"].report(
          fmt::format("{:g} is below the {:g} provisioned, so the rest can never be used", *limit,
                      sold),
          severity::warning);
    }
  }
}

void check_sales(const cluster_settings& cluster, const cluster_entries& entries) {
  // One mistake in an endpoint would make another here.
  for (const char* key : {"name", "model", "replicas", "decode"}) {
    const entry item = entries.root["endpoints"][key];
    if (item.is_doubtful() || item["min"].is_doubtful() || item["max"].is_doubtful()) {
      return;
    }
  }
  std::map<std::string, double> sold;
  for (std::size_t index = 0; index < cluster.tenants.size(); ++index) {
    const tenant_settings& tenant = cluster.tenants[index];
    const entry& table = entries.tenants[index];
    for (const std::string& name : tenant.endpoints.value_or(std::vector<std::string>())) {
      if (endpoint_named(cluster, name) == nullptr && !tenant.provisioned.contains(name)) {
        table["endpoints"].report(
            fmt::format("this file has no endpoint '{}'; the name counts once there is one", name),
            severity::warning);
      }
    }
    for (const auto& [name, units] : tenant.provisioned) {
      const entry key = table["provisioned"][name];
      const endpoint_settings* endpoint = endpoint_named(cluster, name);
      sold[name] += units;
      if (endpoint == nullptr) {
        key.report("this file has no endpoint of that name; add one, or leave this out");
      } else if (const auto excess = excess_of(sold[name], *endpoint, cluster);
                 excess && !key.is_doubtful()) {
        key.report(
            fmt::format("with this, {:g} model units a minute of endpoint {} are sold, but {}",
                        sold[name], name, *excess));
      }
    }
  }
}

} // namespace troupe::config
