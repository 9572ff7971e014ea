#include "cluster/types/state_format.hpp"

#include <algorithm>

namespace troupe::cluster {

std::uint32_t format_of(const desired_state& state) {
  const auto has_new_keys = [](const endpoint_record& endpoint) {
    return endpoint.settings.targets != config::target_settings{} ||
           endpoint.settings.runtime != config::runtime_settings{};
  };
  const auto has_more = [](const config::tenant_settings& tenant) {
    return tenant != config::tenant_settings{tenant.name, tenant.key_sha256};
  };
  const bool is_plain = std::ranges::none_of(state.endpoints, has_new_keys) &&
                        std::ranges::none_of(state.tenants, has_more);
  return is_plain ? 1 : 2;
}

} // namespace troupe::cluster
