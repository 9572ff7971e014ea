#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "config/cluster_settings.hpp"

// A tenant's `key_sha256` is its key named `default`. Rotating or revoking that key leaves the hash
// where it is, and adds an entry to `keys` that says when it ends. So a file that still has the
// hash changes nothing when it is applied, and revives no key.

namespace troupe::cluster {

inline constexpr std::string_view default_key_name = "default";

/// Sorted by name, and under each name from old to new. Some may have expired.
std::vector<config::tenant_key> keys_of(const config::tenant_settings& tenant);

/// `now` is in seconds since 1970.
inline bool works_at(const config::tenant_key& key, std::int64_t now) {
  return !key.expires_at || now < *key.expires_at;
}

/// Finds a tenant by the hash of a key in constant time.
class key_index {
public:
  explicit key_index(const std::vector<config::tenant_settings>& tenants = {});

  /// Null unless it is a key that works.
  [[nodiscard]] const std::string* tenant_of(const std::string& sha256, std::int64_t now) const;

private:
  struct holder {
    std::string tenant;
    config::tenant_key key;
  };

  std::unordered_map<std::string, holder> holders_;
};

} // namespace troupe::cluster
