#include "tools/certs/certs_command.hpp"

#include <algorithm>
#include <filesystem>
#include <vector>

#include <fmt/format.h>

#include "config/address.hpp"
#include "config/config_error.hpp"
#include "transport/tls/authority.hpp"
#include "transport/tls/context.hpp"

namespace troupe::tools {
namespace {

namespace fs = std::filesystem;
namespace tls = transport::tls;

/// Nothing renews these, and an expired one cuts its node off.
constexpr std::chrono::days cluster_lifetime{3650};
/// The most that Apple's clients accept.
constexpr std::chrono::days https_lifetime{825};

/// Tools on a node reach it through loopback, and so does its etcd.
std::set<std::string> loopback_hosts() {
  return {"localhost", "127.0.0.1", "::1"};
}

void add_hosts(std::set<std::string>& hosts, const config::node_settings& node) {
  for (const auto& address :
       {std::optional(node.address), node.listen, node.http, node.admin_http}) {
    if (address && !config::names_every_address(address->host)) {
      hosts.insert(address->host);
    }
  }
}

std::vector<tls::certificate_request> wanted_by(const config::cluster_settings& cluster) {
  std::vector<tls::certificate_request> requests;
  std::set<std::string> ingress_hosts = loopback_hosts();
  for (const config::node_settings& node : cluster.nodes) {
    if (node.name == tls::authority_name) {
      throw config::config_error("node ca would share its files with the CA; rename the node");
    }
    requests.push_back({tls::files_of(*cluster.tls_dir, node.name), cluster.name,
                        "node " + node.name, cluster_lifetime, loopback_hosts(),
                        tls::node_identity(cluster.name, node.name)});
    add_hosts(requests.back().hosts, node);
    if (node.http || node.admin_http) {
      add_hosts(ingress_hosts, node);
    }
  }
  // Elsewhere, missing files are more likely a mistyped path than a wish.
  if (cluster.https && cluster.https->certificate.parent_path() / "" == *cluster.tls_dir / "") {
    requests.push_back({*cluster.https, cluster.name, "HTTPS", https_lifetime, ingress_hosts});
  }
  return requests;
}

bool is_made(const tls::certificate_request& request) {
  return fs::exists(request.files.certificate);
}

void provide(const tls::certificate_request& request, const config::certificate_files& authority) {
  const std::string file = request.files.certificate.string();
  if (is_made(request)) {
    const std::set<std::string> missing = tls::hosts_left_out(request);
    fmt::print("Kept {}{}\n", file,
               missing.empty() ? ""
                               : fmt::format(", which does not name {}; delete it to get a new one",
                                             fmt::join(missing, ", ")));
    return;
  }
  if (!fs::exists(authority.key)) {
    throw tls::tls_error(fmt::format("cannot sign {} without {}; run this where that key is kept",
                                     file, authority.key.string()));
  }
  tls::issue_certificate(request, authority);
  fmt::print("Made {} for {} at {}\n", file, request.holder, fmt::join(request.hosts, ", "));
}

} // namespace

void make_certificates(const config::cluster_settings& cluster) {
  if (!cluster.tls_dir) {
    throw config::config_error(
        "the config has no folder for certificates; under [cluster], set tls_dir = \"tls\"");
  }
  const std::vector<tls::certificate_request> requests = wanted_by(cluster);
  const config::certificate_files authority = tls::files_of(*cluster.tls_dir, tls::authority_name);
  std::error_code failure;
  fs::create_directories(*cluster.tls_dir, failure);
  if (failure) {
    throw tls::tls_error(
        fmt::format("cannot create {}: {}", cluster.tls_dir->string(), failure.message()));
  }
  if (fs::exists(authority.certificate)) {
    fmt::print("Kept {}\n", authority.certificate.string());
  } else if (const auto made = std::ranges::find_if(requests, is_made); made != requests.end()) {
    throw tls::tls_error(
        fmt::format("{} is missing, and a new CA would not vouch for {}; bring it "
                    "back, or empty the folder to start anew",
                    authority.certificate.string(), made->files.certificate.string()));
  } else {
    tls::make_authority({authority, cluster.name, "CA", cluster_lifetime});
    fmt::print("Made {}\n", authority.certificate.string());
  }
  for (const tls::certificate_request& request : requests) {
    provide(request, authority);
  }
  fmt::print(
      "Each node needs ca.pem and its own .pem and .key. None needs ca.key: keep it safe.\n");
}

} // namespace troupe::tools
