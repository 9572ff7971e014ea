#pragma once

#include <filesystem>

#include "config/cluster_settings.hpp"
#include "transport/store/etcd_client.hpp"

namespace troupe::transport::store {

enum class store_kind : std::uint8_t { sqlite, own_etcd, existing_etcd };

/// Where one controller finds the store, all of which follows from the config file.
struct store_site {
  config::cluster_settings cluster;
  config::node_settings self;
  /// The node's own.
  std::filesystem::path state_dir;

  [[nodiscard]] store_kind kind() const;
  [[nodiscard]] std::filesystem::path sqlite_file() const { return state_dir / "store.sqlite"; }
  [[nodiscard]] std::filesystem::path etcd_folder() const { return state_dir / "etcd"; }
  /// Whether this node has been a member of the cluster's own etcd.
  [[nodiscard]] bool has_etcd_data() const;

  /// This node first.
  [[nodiscard]] std::vector<config::node_settings> controllers() const;
  /// Of the etcd member of the controller at `address`.
  [[nodiscard]] std::string client_url(config::host_port address) const;
  [[nodiscard]] std::string peer_url(config::host_port address) const;
  [[nodiscard]] etcd_access access() const;
};

} // namespace troupe::transport::store
