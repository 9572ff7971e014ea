#include "cluster/admin/tenant_edits.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "cluster/types/admin_outcome.hpp"
#include "cluster/types/tenant_keys.hpp"

namespace troupe::cluster {
namespace {

using config::tenant_key;
using config::tenant_settings;

/// It is in the past by any node's clock.
constexpr std::int64_t long_ago = 0;

/// A new `key_sha256` replaces the default key however often that has been rotated, unless it is
/// what the last rotation made.
void set_default_key(tenant_settings& tenant, const std::string& sha256) {
  if (tenant.key_sha256 == sha256) {
    return;
  }
  tenant.key_sha256 = sha256;
  if (std::erase(tenant.keys, tenant_key{std::string(default_key_name), sha256}) == 0) {
    std::erase_if(tenant.keys, [](const tenant_key& key) { return key.name == default_key_name; });
  }
  if (const auto same = std::ranges::find(tenant.keys, sha256, &tenant_key::sha256);
      same != tenant.keys.end()) {
    throw admin_error(admin_fault::conflict,
                      fmt::format("Tenant {} has that key already, named {}; give another.",
                                  tenant.name, same->name));
  }
}

/// The reverse of `keys_of`. It forgets the keys that have ended, but for `key_sha256`.
void store_keys(tenant_settings& tenant, std::vector<tenant_key> keys, std::int64_t now) {
  std::erase_if(keys, [&](const tenant_key& key) {
    return key.sha256 == tenant.key_sha256 ? !key.expires_at : !works_at(key, now);
  });
  tenant.keys = std::move(keys);
}

bool is_current(const tenant_key& key, const std::string& name) {
  return key.name == name && !key.expires_at;
}

[[noreturn]] void throw_no_such_key(const tenant_settings& tenant, const std::string& name) {
  std::set<std::string> names;
  for (const tenant_key& key : keys_of(tenant)) {
    if (!key.expires_at) {
      names.insert(key.name);
    }
  }
  throw no_such("key", name, {names.begin(), names.end()});
}

void store_with_new_key(tenant_settings& tenant, std::vector<tenant_key> keys,
                        const add_key& command) {
  if (std::ranges::count(keys, command.key.sha256, &tenant_key::sha256) > 0) {
    throw admin_error(admin_fault::conflict,
                      fmt::format("Tenant {} has had that key; give another.", tenant.name));
  }
  keys.push_back({command.key.name, command.key.sha256});
  const auto works = [&](const tenant_key& key) { return works_at(key, command.now); };
  if (std::cmp_greater(std::ranges::count_if(keys, works), max_tenant_keys)) {
    throw admin_error(admin_fault::conflict,
                      fmt::format("Tenant {} has {} keys, which is the limit; revoke one first.",
                                  tenant.name, max_tenant_keys));
  }
  store_keys(tenant, std::move(keys), command.now);
}

} // namespace

tenant_settings updated_tenant(const tenant_settings* old, const config::tenant_update& update) {
  if (old == nullptr) {
    return static_cast<const tenant_settings&>(update);
  }
  tenant_settings tenant = *old;
  if (!update.keeps_key) {
    set_default_key(tenant, update.key_sha256);
  }
  if (update.mentions_endpoints) {
    tenant.endpoints = update.endpoints;
  }
  if (update.mentions_limits) {
    tenant.limits = update.limits;
  }
  if (update.mentions_provisioned) {
    tenant.provisioned = update.provisioned;
  }
  return tenant;
}

void edit_keys(tenant_settings& tenant, const add_key& command) {
  std::vector<tenant_key> keys = keys_of(tenant);
  const std::string& name = command.key.name;
  if (std::ranges::any_of(keys, [&](const tenant_key& key) { return is_current(key, name); })) {
    throw admin_error(
        admin_fault::conflict,
        fmt::format("Tenant {} has a key '{}' already; rotate it, or take another name.",
                    tenant.name, name));
  }
  store_with_new_key(tenant, std::move(keys), command);
}

void edit_keys(tenant_settings& tenant, const rotate_key& command) {
  std::vector<tenant_key> keys = keys_of(tenant);
  const std::string& name = command.key.name;
  const auto old =
      std::ranges::find_if(keys, [&](const tenant_key& key) { return is_current(key, name); });
  if (old == keys.end()) {
    throw_no_such_key(tenant, name);
  }
  // `now` is rounded down, and the grace is never to be shorter than was asked.
  old->expires_at = command.grace_seconds > 0 ? command.now + command.grace_seconds + 1 : long_ago;
  store_with_new_key(tenant, std::move(keys), command);
}

void edit_keys(tenant_settings& tenant, const revoke_key& command) {
  std::vector<tenant_key> keys = keys_of(tenant);
  bool is_known = false;
  for (tenant_key& key : keys) {
    if (key.name == command.name && works_at(key, long_ago)) {
      is_known = true;
      if (key.expires_at || !command.spares_current) {
        key.expires_at = long_ago;
      }
    }
  }
  if (!is_known) {
    throw_no_such_key(tenant, command.name);
  }
  store_keys(tenant, std::move(keys), long_ago);
}

void check_keys_differ(const std::vector<tenant_settings>& tenants) {
  std::map<std::string, std::string_view> holders;
  for (const tenant_settings& tenant : tenants) {
    for (const tenant_key& key : keys_of(tenant)) {
      if (const auto [first, is_new] = holders.emplace(key.sha256, tenant.name); !is_new) {
        throw admin_error(
            admin_fault::conflict,
            fmt::format("Tenants {} and {} would have the same key.", first->second, tenant.name));
      }
    }
  }
}

} // namespace troupe::cluster
