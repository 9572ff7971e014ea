#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "cluster/types/admin_command.hpp"
#include "cluster/types/cluster_view.hpp"

// The bodies of the admin API's reads, as docs/admin.md describes them.

namespace troupe::transport::admin {

std::string encode_cluster(const std::string& name, const cluster::cluster_view& view,
                           const cluster::admin_caller& reader);
std::string encode_upgrade(const cluster::cluster_view& view);
std::string encode_nodes(const cluster::cluster_view& view);
std::string encode_replicas(const cluster::cluster_view& view);
std::string encode_workers(const cluster::cluster_view& view);
std::string encode_kv(const cluster::cluster_view& view);
std::string encode_tree(const cluster::cluster_view& view);
std::string encode_tokens(const cluster::cluster_view& view);

/// These leave out the keys that have ended by `now`, in seconds since 1970.
std::string encode_tenants(const cluster::cluster_view& view, std::int64_t now);
std::string encode_keys(const config::tenant_settings& tenant, std::int64_t now);

/// The decoders that endpoints are to have, by name. Absent: the minimum.
using replica_floors = std::map<std::string, std::uint32_t>;

/// These hide the values of `env` from all but an admin.
std::string encode_endpoints(const cluster::cluster_view& view, cluster::admin_role reader,
                             const replica_floors& floors = {});
std::string encode_settings(const config::endpoint_settings& settings, cluster::admin_role reader);

} // namespace troupe::transport::admin
