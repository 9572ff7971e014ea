#pragma once

#include <chrono>
#include <optional>
#include <set>
#include <string>

#include "config/cluster_settings.hpp"

// Each of these writes only files that do not exist. A key that is there already is used, so a run
// that was cut short can be repeated. They throw `tls_error`.

namespace troupe::transport::tls {

struct certificate_request {
  config::certificate_files files;
  /// Together they make the subject. It has no common name, since etcd refuses those.
  std::string cluster;
  std::string holder;
  std::chrono::days lifetime{};
  /// Names and IP addresses.
  std::set<std::string> hosts;
  /// A `node_identity`. Absent: the holder can be a server only.
  std::optional<std::string> identity;
};

/// Makes a CA that signs itself, and can sign no other CA.
void make_authority(const certificate_request& request);

void issue_certificate(const certificate_request& request,
                       const config::certificate_files& authority);

/// Those of the request's hosts that its existing certificate does not name.
std::set<std::string> hosts_left_out(const certificate_request& request);

} // namespace troupe::transport::tls
