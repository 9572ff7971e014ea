#include "cluster/types/tenant_keys.hpp"

#include <algorithm>

namespace troupe::cluster {

std::vector<config::tenant_key> keys_of(const config::tenant_settings& tenant) {
  std::vector<config::tenant_key> keys = tenant.keys;
  if (std::ranges::count(keys, tenant.key_sha256, &config::tenant_key::sha256) == 0) {
    keys.push_back({std::string(default_key_name), tenant.key_sha256});
  }
  std::ranges::stable_sort(keys, {}, &config::tenant_key::name);
  return keys;
}

key_index::key_index(const std::vector<config::tenant_settings>& tenants) {
  for (const config::tenant_settings& tenant : tenants) {
    for (const config::tenant_key& key : keys_of(tenant)) {
      holders_.emplace(key.sha256, holder{tenant.name, key});
    }
  }
}

const std::string* key_index::tenant_of(const std::string& sha256, std::int64_t now) const {
  const auto found = holders_.find(sha256);
  const bool works = found != holders_.end() && works_at(found->second.key, now);
  return works ? &found->second.tenant : nullptr;
}

} // namespace troupe::cluster
