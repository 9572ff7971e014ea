#pragma once

#include <cstdint>

#include "transport/store/store_site.hpp"

namespace troupe::transport::store {

/// What a member without data does when it starts.
enum class etcd_entry : std::uint8_t { found_cluster, join_cluster };

/// The controllers as etcd's `--initial-cluster` takes them, sorted by name.
std::string member_list(const store_site& site);

/// Readies the cluster's own etcd for this node's member to start. If the member has lost its data,
/// it is replaced, since Raft is not safe with a member that forgets.
///
/// It blocks. Throws `store_error`, also if the controllers are not etcd's members, or
/// `std::system_error`; trying again is safe.
etcd_entry prepare_member(const store_site& site, etcd_client& client);

} // namespace troupe::transport::store
