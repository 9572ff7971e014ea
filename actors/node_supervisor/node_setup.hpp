#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "cluster/types/cluster_view.hpp"
#include "config/cluster_settings.hpp"
#include "transport/process/child_process.hpp"
#include "transport/socket/listener.hpp"
#include "transport/tls/context.hpp"

namespace troupe::actors {

/// All that a node is started with. Its ports are bound already, and outlive any one actor.
struct node_setup {
  config::cluster_settings cluster;
  /// Its own entry among the cluster's nodes.
  config::node_settings self;
  /// Its own folder. Absent for `troupe serve`: the node keeps nothing, has the machine to itself,
  /// and stops if its endpoint cannot be served.
  std::optional<std::filesystem::path> state_dir;
  /// For a node without `state_dir`: where it keeps its usage ledger. Absent: in memory.
  std::optional<std::filesystem::path> usage_dir;
  /// Likewise, where it keeps its one endpoint's past load.
  std::optional<std::filesystem::path> load_dir;
  /// Where it keeps the request logs of its endpoints.
  std::filesystem::path request_log_dir;
  /// Each is null if the node has no such port.
  std::shared_ptr<const transport::listener> peer_listener;
  std::shared_ptr<const transport::listener> http_listener;
  std::shared_ptr<const transport::listener> admin_listener;
  /// Each is null if the config does not ask for it.
  transport::tls::context peer_tls;
  transport::tls::context https;
  /// Lets its holder in, beside the tenants' keys.
  std::optional<std::string> api_key;
  std::string admin_token;
  transport::child_command worker_command;
  /// For `troupe serve`: the model of its one endpoint, which it has found already.
  std::optional<engine::model_source> first_model;
  /// Called once, on another thread, after `/ready` has turned 200.
  std::function<void(const cluster::cluster_view&)> on_ready;
  /// As `troupe --version` gives it.
  std::string build;
};

} // namespace troupe::actors
