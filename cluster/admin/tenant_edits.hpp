#pragma once

#include <cstddef>
#include <vector>

#include "cluster/types/admin_command.hpp"

// What operators' commands do to one tenant. Each throws `admin_error` to refuse.

namespace troupe::cluster {

/// Of one tenant, those in their grace included.
inline constexpr std::size_t max_tenant_keys = 32;

/// `old` is null for a tenant that is new.
config::tenant_settings updated_tenant(const config::tenant_settings* old,
                                       const config::tenant_update& update);

void edit_keys(config::tenant_settings& tenant, const add_key& command);
void edit_keys(config::tenant_settings& tenant, const rotate_key& command);
void edit_keys(config::tenant_settings& tenant, const revoke_key& command);

void check_keys_differ(const std::vector<config::tenant_settings>& tenants);

} // namespace troupe::cluster
