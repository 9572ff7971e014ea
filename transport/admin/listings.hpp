#pragma once

#include <string>

#include "cluster/types/admin_command.hpp"
#include "cluster/types/cluster_view.hpp"

// The bodies of the admin API's reads, as docs/admin.md describes them.

namespace troupe::transport::admin {

std::string encode_cluster(const std::string& name, const cluster::cluster_view& view,
                           const cluster::admin_caller& reader);
std::string encode_nodes(const cluster::cluster_view& view);
std::string encode_replicas(const cluster::cluster_view& view);
std::string encode_workers(const cluster::cluster_view& view);
std::string encode_kv(const cluster::cluster_view& view);
std::string encode_tree(const cluster::cluster_view& view);
std::string encode_tenants(const cluster::cluster_view& view);
std::string encode_tokens(const cluster::cluster_view& view);

/// These hide the values of `env` from all but an admin.
std::string encode_endpoints(const cluster::cluster_view& view, cluster::admin_role reader);
std::string encode_settings(const config::endpoint_settings& settings, cluster::admin_role reader);

} // namespace troupe::transport::admin
