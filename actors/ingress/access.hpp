#pragma once

#include <optional>
#include <string>

#include "cluster/types/admin_command.hpp"
#include "cluster/types/cluster_view.hpp"
#include "engine/types/request_error.hpp"
#include "transport/http/message.hpp"

// Who gets in. `view` is null, or has no order, while the node does not yet know the cluster's
// keys. Both checks throw `transport::http::protocol_error`, or `engine::request_error` for that
// time.

namespace troupe::actors {

struct credentials {
  /// Lets its holder in, beside the tenants' keys.
  std::optional<std::string> api_key;
  std::string admin_token;
  /// Inference is open to whoever can connect while there is neither that key nor a tenant.
  bool may_be_open = false;
};

/// Returns the tenant whose key the request has, or an empty name if it gets in without being one.
std::string identify_tenant(const transport::http::request& request, const credentials& secrets,
                            const cluster::cluster_view* view);

cluster::admin_caller identify_operator(const transport::http::request& request,
                                        const credentials& secrets,
                                        const cluster::cluster_view* view);

engine::request_error still_starting();

} // namespace troupe::actors
