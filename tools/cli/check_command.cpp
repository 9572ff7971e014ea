#include "tools/cli/check_command.hpp"

#include <algorithm>
#include <cstdio>

#include <fmt/core.h>

#include "cluster/admin/tenant_words.hpp"
#include "config/address.hpp"
#include "config/config_file.hpp"
#include "config/model_address.hpp"
#include "config/values.hpp"
#include "config/words.hpp"

namespace troupe::tools {
namespace {

using config::counted;

const char* store_of(const config::cluster_settings& cluster) {
  if (!cluster.etcd_urls.empty()) {
    return "an existing etcd";
  }
  const auto controllers =
      std::ranges::count(cluster.nodes, true, &config::node_settings::controller);
  return controllers == 1 ? "SQLite" : "the controllers' own etcd";
}

std::string node_summary(const config::node_settings& node) {
  std::string text = to_string(node.address);
  text += node.controller ? ", controller" : "";
  text += node.http ? ", ingress on " + to_string(*node.http) : "";
  if (node.admin_http) {
    text += (node.http ? ", admin API on " : ", metrics on ") + to_string(*node.admin_http);
  }
  text += node.transfer_ports ? ", transfers on " + to_string(*node.transfer_ports) : "";
  text += node.rack.empty() ? "" : ", rack " + node.rack;
  text += node.cpus ? ", " + counted(*node.cpus, "core") : "";
  text += node.memory_bytes ? ", " + config::format_memory(*node.memory_bytes) : "";
  return text;
}

std::string replica_summary(const config::endpoint_settings& endpoint) {
  if (!endpoint.split) {
    return counted(endpoint.replicas.min, "replica");
  }
  return fmt::format("{} prefill and {}", endpoint.split->prefill.min,
                     counted(endpoint.split->decode.min, "decode replica"));
}

} // namespace

void run_check(const check_command& arguments) {
  const config::config_file file = config::load_config_file(arguments.file);
  for (const auto* lines : {&file.warnings, &file.missing_keys}) {
    for (const std::string& line : *lines) {
      fmt::print(stderr, "warning: {}\n", line);
    }
  }
  const config::cluster_settings& cluster = file.cluster;
  fmt::print("{} is valid: cluster {}, with {}, {} and {}\n", arguments.file.string(), cluster.name,
             counted(cluster.nodes.size(), "node"), counted(cluster.endpoints.size(), "endpoint"),
             counted(cluster.tenants.size(), "tenant"));
  fmt::print("  state in {}, stored by {}\n", cluster.state_dir.string(), store_of(cluster));
  for (const config::node_settings& node : cluster.nodes) {
    fmt::print("  node {}: {}\n", node.name, node_summary(node));
  }
  for (const config::endpoint_settings& endpoint : cluster.endpoints) {
    const std::optional<config::runtime_kind> runtime = endpoint.runtime.kind;
    fmt::print("  endpoint {}: {} of {}{}\n", endpoint.name, replica_summary(endpoint),
               config::shown_model(endpoint.model),
               runtime ? fmt::format(", on runtime {}", to_string(*runtime)) : "");
  }
  for (const config::tenant_settings& tenant : cluster.tenants) {
    const std::string terms = cluster::tenant_news({tenant.name, tenant.key_sha256}, tenant);
    if (!terms.empty()) {
      fmt::print("  tenant {}: {}\n", tenant.name, terms);
    }
  }
}

} // namespace troupe::tools
