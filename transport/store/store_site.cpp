#include "transport/store/store_site.hpp"

namespace troupe::transport::store {

store_kind store_site::kind() const {
  if (!cluster.etcd_urls.empty()) {
    return store_kind::existing_etcd;
  }
  return controllers().size() > 1 ? store_kind::own_etcd : store_kind::sqlite;
}

bool store_site::has_etcd_data() const {
  return std::filesystem::exists(etcd_folder() / "member" / "wal");
}

std::vector<config::node_settings> store_site::controllers() const {
  std::vector<config::node_settings> all{self};
  for (const config::node_settings& node : cluster.nodes) {
    if (node.controller && node.name != self.name) {
      all.push_back(node);
    }
  }
  return all;
}

std::string store_site::client_url(config::host_port address) const {
  ++address.port;
  return (cluster.tls_dir ? "https://" : "http://") + to_string(address);
}

std::string store_site::peer_url(config::host_port address) const {
  ++address.port;
  return client_url(std::move(address));
}

etcd_access store_site::access() const {
  etcd_access result{cluster.etcd_urls};
  if (result.urls.empty()) {
    for (const config::node_settings& node : controllers()) {
      result.urls.push_back(client_url(node.address));
    }
  }
  if (const auto& folder = cluster.tls_dir) {
    result.tls = {.authority = *folder / "ca.pem",
                  .own = {*folder / (self.name + ".pem"), *folder / (self.name + ".key")},
                  .trusts_machine = kind() == store_kind::existing_etcd};
  }
  return result;
}

} // namespace troupe::transport::store
