#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/cluster_settings.hpp"

namespace troupe::tools::doctor {

enum class verdict : std::uint8_t {
  ok,
  /// Troupe runs, but more slowly or without a feature.
  warning,
  problem
};

struct finding {
  std::string topic;
  std::string found;
  verdict state = verdict::ok;
  /// Empty only if all is well.
  std::string fix;
};

using findings = std::vector<finding>;

/// The CPU, the limits on this process, GPUs and isolation, as `node` would find them.
findings check_machine(const config::node_settings& node);

/// The programs and libraries that only some clusters and models need.
findings check_software(const config::cluster_settings& cluster, const config::node_settings& node);

/// Binds the node's ports for a moment, and connects to each other node's `address`.
findings check_network(const config::cluster_settings& cluster, const config::node_settings& node);

/// Whether the node runs a member of the cluster's own etcd.
bool runs_etcd(const config::cluster_settings& cluster, const config::node_settings& node);

} // namespace troupe::tools::doctor
