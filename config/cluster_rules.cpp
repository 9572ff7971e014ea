#include "config/cluster_rules.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <utility>

#include <fmt/core.h>

#include "config/address.hpp"
#include "config/values.hpp"

namespace troupe::config {
namespace {

/// `identity` gives what must be unique, or nothing if that is unknown.
template <class Settings, class Identity, class Complaint>
void find_repeats(const std::vector<Settings>& all, const std::vector<entry>& tables,
                  Identity identity, Complaint complain) {
  std::map<std::string, std::size_t> first;
  for (std::size_t index = 0; index < all.size(); ++index) {
    const auto [earlier, is_new] = first.emplace(std::invoke(identity, all[index]), index);
    if (!is_new && !earlier->first.empty()) {
      complain(all[earlier->second], tables[earlier->second], tables[index]);
    }
  }
}

std::size_t count_controllers(const cluster_settings& cluster) {
  return static_cast<std::size_t>(
      std::ranges::count(cluster.nodes, true, &node_settings::controller));
}

void check_controllers(const cluster_settings& cluster, const cluster_entries& entries) {
  const std::size_t count = count_controllers(cluster);
  if (entries.nodes.front()["controller"].is_doubtful()) {
    return;
  }
  if (count == 0) {
    entries.nodes.front()["controller"].report(
        "no node is a controller; add controller = true to 1, 3 or 5 nodes");
  } else if ((count % 2 == 0 || count > 5) && cluster.etcd_urls.empty() &&
             !entries.root["cluster"]["etcd_urls"].is_doubtful()) {
    std::size_t last = cluster.nodes.size() - 1;
    while (!cluster.nodes[last].controller) {
      --last;
    }
    entries.nodes[last]["controller"].report(fmt::format(
        "{} nodes are controllers; have 1, 3 or 5, or name an existing etcd in etcd_urls", count));
  }
}

/// A port that a node binds, or is reached at, or both.
struct port_claim {
  const node_settings* node;
  entry key;
  std::string purpose;
  host_port address;
  bool is_bound = true;
  bool is_dialled = false;
};

std::string numeric(const std::string& host) {
  return host == "localhost" ? "127.0.0.1" : host;
}

/// Behind one translated address there may be several machines, and those give `listen`.
bool share_a_machine(const node_settings& left, const node_settings& right) {
  return &left == &right ||
         (names_loopback(left.address.host) && names_loopback(right.address.host)) ||
         (!left.address.host.empty() && left.address.host == right.address.host && !left.listen &&
          !right.listen);
}

bool clash(const port_claim& left, const port_claim& right) {
  if (left.address.port != right.address.port) {
    return false;
  }
  const bool is_same_host = numeric(left.address.host) == numeric(right.address.host);
  const auto covers = [](const host_port& wide, const host_port& other) {
    return wide.host == "::" ||
           (wide.host == "0.0.0.0" && other.host.find(':') == std::string::npos);
  };
  return (left.is_dialled && right.is_dialled && is_same_host) ||
         (left.is_bound && right.is_bound && share_a_machine(*left.node, *right.node) &&
          (is_same_host || covers(left.address, right.address) ||
           covers(right.address, left.address)));
}

std::vector<port_claim> claims_of(const node_settings& node, const entry& table, bool runs_etcd) {
  std::vector<port_claim> claims;
  const auto claim = [&](const char* key, const host_port& address, bool is_bound, bool is_dialled,
                         bool with_etcd) {
    if (address.port == 0) {
      return;
    }
    claims.push_back({&node, table[key], key, address, is_bound, is_dialled});
    if (with_etcd && address.port > std::numeric_limits<std::uint16_t>::max() - 2) {
      table[key].report("this controller's etcd needs the next two ports; choose a lower one");
      return;
    }
    for (int offset = 1; with_etcd && offset <= 2; ++offset) {
      const host_port next{address.host, static_cast<std::uint16_t>(address.port + offset)};
      claims.push_back({&node, table[key], "etcd", next, is_bound, is_dialled});
    }
  };
  claim("address", node.address, !node.listen, true, runs_etcd);
  claim("listen", node.listen.value_or(host_port{}), true, false, runs_etcd);
  claim("http", node.http.value_or(host_port{}), true, false, false);
  claim("admin_http", node.admin_http.value_or(host_port{}), true, false, false);
  return claims;
}

void report_clash(const port_claim& later, const port_claim& earlier) {
  const bool is_etcd = later.purpose == "etcd" || earlier.purpose == "etcd";
  later.key.report(
      fmt::format("{}{} is taken by the {} of node '{}' (line {}); choose another port{}",
                  later.purpose == "etcd" ? "its etcd's port " : "", to_string(later.address),
                  earlier.purpose, earlier.node->name, earlier.key.line(),
                  is_etcd ? ", and leave the two after a controller's address to its etcd" : ""));
}

/// Nodes on one machine may share a range, since each worker takes a port that is free.
void check_transfer_ports(const node_settings& node, const entry& key,
                          const std::multimap<std::uint16_t, port_claim>& taken) {
  if (!node.transfer_ports) {
    return;
  }
  const port_range ports = *node.transfer_ports;
  const auto end = taken.upper_bound(ports.last);
  const auto rival = std::find_if(taken.lower_bound(ports.first), end, [&](const auto& other) {
    return clash({&node, key, {}, {transfer_host(node), other.first}, true, true}, other.second);
  });
  if (rival != end) {
    const port_claim& holder = rival->second;
    key.report(fmt::format(
        "{} includes {}, which is taken by the {} of node '{}' (line {}); choose another range",
        to_string(ports), rival->first, holder.purpose, holder.node->name, holder.key.line()));
  }
}

void check_ports(const cluster_settings& cluster, const cluster_entries& entries) {
  const bool has_own_etcd = cluster.etcd_urls.empty() && count_controllers(cluster) > 1;
  std::multimap<std::uint16_t, port_claim> taken;
  for (std::size_t index = 0; index < cluster.nodes.size(); ++index) {
    const node_settings& node = cluster.nodes[index];
    std::uint32_t reported_line = 0;
    for (port_claim& claim :
         claims_of(node, entries.nodes[index], has_own_etcd && node.controller)) {
      const auto [first, last] = taken.equal_range(claim.address.port);
      const auto rival =
          std::find_if(first, last, [&](const auto& other) { return clash(claim, other.second); });
      if (rival == last) {
        taken.emplace(claim.address.port, std::move(claim));
      } else if (std::exchange(reported_line, claim.key.line()) != claim.key.line()) {
        report_clash(claim, rival->second);
      }
    }
  }
  for (std::size_t index = 0; index < cluster.nodes.size(); ++index) {
    check_transfer_ports(cluster.nodes[index], entries.nodes[index]["transfer_ports"], taken);
  }
}

bool is_exposed(const std::optional<host_port>& address) {
  return address && !address->host.empty() && !names_loopback(address->host);
}

/// Reports the first key that breaks each rule, since one change mends them all.
void check_exposure(const cluster_settings& cluster, const cluster_entries& entries) {
  const entry table = entries.root["cluster"];
  if (cluster.insecure || table.is_doubtful() || table["insecure"].is_doubtful()) {
    return;
  }
  bool links_are_settled = cluster.tls_dir || table["tls_dir"].is_doubtful();
  bool keys_are_settled = !cluster.tenants.empty() || entries.root["tenants"].is_doubtful();
  for (std::size_t index = 0; index < cluster.nodes.size(); ++index) {
    const node_settings& node = cluster.nodes[index];
    if ((is_exposed(node.address) || is_exposed(node.listen)) &&
        !std::exchange(links_are_settled, true)) {
      entries.nodes[index][is_exposed(node.address) ? "address" : "listen"].report(
          "links beyond loopback need mutual TLS; under [cluster], set tls_dir to a folder that "
          "`troupe certs` fills, or insecure = true");
    }
    if (is_exposed(node.http) && !std::exchange(keys_are_settled, true)) {
      entries.nodes[index]["http"].report(
          "inference beyond loopback needs keys; add a [[tenants]] table with key_env or "
          "key_sha256, or set insecure = true under [cluster]");
    }
  }
  for (std::size_t index = 0; index < cluster.nodes.size(); ++index) {
    const node_settings& node = cluster.nodes[index];
    if (node.http && is_exposed(node.admin_http) && !cluster.https &&
        !table["https"].is_doubtful()) {
      entries.nodes[index]["admin_http"].report(
          "admin tokens would cross the network in clear text; set https under [cluster]",
          severity::warning);
    }
  }
  for (const std::string& url : cluster.etcd_urls) {
    if (url.starts_with("http://") && is_exposed(parse_server_url(url))) {
      table["etcd_urls"].report(fmt::format(
          "{} is beyond loopback and has no TLS; use https, or set insecure = true", url));
    }
  }
}

void check_reach(const cluster_settings& cluster, const cluster_entries& entries) {
  const bool spans_machines = std::ranges::any_of(
      cluster.nodes, [](const node_settings& node) { return is_exposed(node.address); });
  bool has_ingress = entries.nodes.front()["http"].is_doubtful();
  for (std::size_t index = 0; index < cluster.nodes.size(); ++index) {
    const node_settings& node = cluster.nodes[index];
    const entry& table = entries.nodes[index];
    has_ingress = has_ingress || node.http;
    if (spans_machines && names_loopback(node.address.host)) {
      table["address"].report(
          "nodes on other machines cannot reach a loopback address; give this "
          "machine's own",
          severity::warning);
    }
  }
  if (!has_ingress) {
    entries.nodes.front()["http"].report(
        "no node takes requests; add http = \"127.0.0.1:8000\" to one", severity::warning);
  }
}

void check_labels(const cluster_settings& cluster, const cluster_entries& entries) {
  for (std::size_t index = 0; index < cluster.endpoints.size(); ++index) {
    const auto fits = [&](const node_settings& node) {
      return std::ranges::includes(node.labels, cluster.endpoints[index].node_labels);
    };
    if (std::ranges::none_of(cluster.nodes, fits)) {
      entries.endpoints[index]["node_labels"].report(
          "no node has all of these, so its replicas will wait; add them to a node's labels",
          severity::warning);
    }
  }
}

} // namespace

void check_uniqueness(const cluster_settings& cluster, const cluster_entries& entries) {
  const auto same_name = [](const auto& earlier, const entry& first, const entry& second) {
    second["name"].report(fmt::format("'{}' is taken by line {}; choose another name", earlier.name,
                                      first["name"].line()));
  };
  const auto same_key = [](const tenant_settings& earlier, const entry&, const entry& second) {
    second[second["key_env"].is_present() ? "key_env" : "key_sha256"].report(
        fmt::format("tenant '{}' has the same key; give each tenant its own", earlier.name));
  };
  // Certificates do not tell upper from lower case.
  const auto folded = [](const node_settings& node) { return lower_case(node.name); };
  find_repeats(cluster.nodes, entries.nodes, folded, same_name);
  find_repeats(cluster.endpoints, entries.endpoints, &endpoint_settings::name, same_name);
  find_repeats(cluster.tenants, entries.tenants, &tenant_settings::name, same_name);
  find_repeats(cluster.tenants, entries.tenants, &tenant_settings::key_sha256, same_key);
}

void check_nodes(const cluster_settings& cluster, const cluster_entries& entries) {
  if (cluster.nodes.empty()) {
    if (!entries.root["nodes"].is_doubtful()) {
      entries.root["nodes"].report(
          "there is no node; add a [[nodes]] table with a name, an address "
          "and controller = true");
    }
    return;
  }
  check_controllers(cluster, entries);
  check_ports(cluster, entries);
  check_exposure(cluster, entries);
  check_reach(cluster, entries);
  check_labels(cluster, entries);
}

} // namespace troupe::config
