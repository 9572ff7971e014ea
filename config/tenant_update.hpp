#pragma once

#include "config/cluster_settings.hpp"

namespace troupe::config {

/// What a file or a request says of a tenant. A tenant that exists keeps all that is not mentioned,
/// and that always includes its `keys`.
struct tenant_update : tenant_settings {
  /// `key_sha256` is only for a tenant that is new.
  bool keeps_key = false;
  bool mentions_endpoints = false;
  bool mentions_limits = false;
  bool mentions_provisioned = false;
};

} // namespace troupe::config
