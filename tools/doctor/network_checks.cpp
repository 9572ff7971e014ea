#include <cerrno>
#include <cstddef>
#include <future>
#include <stdexcept>

#include <fmt/core.h>

#include "config/address.hpp"
#include "tools/doctor/checks.hpp"
#include "transport/curl/transfer.hpp"
#include "transport/socket/listener.hpp"

namespace troupe::tools::doctor {
namespace {

finding check_port(std::string_view purpose, const config::host_port& address) {
  try {
    transport::listen_on(address.host, address.port);
    return {"port", fmt::format("{} is free for {}", to_string(address), purpose)};
  } catch (const std::runtime_error& error) {
    // Its text is what is wrong, and then the way out.
    const std::string text = error.what();
    const std::size_t end = text.rfind("; ");
    return {"port", fmt::format("{}: {}", purpose, text.substr(0, end)), verdict::problem,
            end == std::string::npos ? "choose another address" : text.substr(end + 2)};
  }
}

findings check_ports(const config::cluster_settings& cluster, const config::node_settings& node) {
  findings all;
  const config::host_port own = node.listen.value_or(node.address);
  if (own.port != 0) {
    all.push_back(check_port(node.listen ? "listen" : "address", own));
  }
  for (int offset = 1; runs_etcd(cluster, node) && offset <= 2; ++offset) {
    all.push_back(check_port("etcd", {own.host, static_cast<std::uint16_t>(own.port + offset)}));
  }
  if (node.http) {
    all.push_back(check_port("http", *node.http));
  }
  if (node.admin_http) {
    all.push_back(check_port("admin_http", *node.admin_http));
  }
  return all;
}

finding check_peer(const config::node_settings& peer) {
  constexpr std::int64_t patience_ms = 3000;
  transport::transfer connection;
  connection.set_url("http://" + to_string(peer.address));
  connection.set(CURLOPT_CONNECT_ONLY, 1);
  connection.set(CURLOPT_CONNECTTIMEOUT_MS, patience_ms);
  // Links between nodes go through none.
  connection.set(CURLOPT_NOPROXY, "*");
  const CURLcode result = connection.perform();
  long error = 0;
  curl_easy_getinfo(connection.handle(), CURLINFO_OS_ERRNO, &error);

  const std::string who = fmt::format("node {} at {}", peer.name, to_string(peer.address));
  if (result == CURLE_OK) {
    return {"peer", who + " takes connections"};
  }
  if (result == CURLE_COULDNT_RESOLVE_HOST) {
    return {"peer", who + " has a name that is not known here", verdict::problem,
            "add it to DNS or /etc/hosts, or give its address in numbers"};
  }
  if (error == ECONNREFUSED) {
    return {"peer", who + " refuses connections", verdict::warning,
            "start that node; if it runs, open the port in its firewall"};
  }
  return {"peer", who + " cannot be reached", verdict::problem,
          "check that its machine is up, the route to it, and that no firewall drops the port"};
}

} // namespace

findings check_network(const config::cluster_settings& cluster, const config::node_settings& node) {
  constexpr std::size_t peers_at_once = 64;
  findings all = check_ports(cluster, node);
  std::vector<std::future<finding>> answers;
  for (const config::node_settings& peer : cluster.nodes) {
    if (peer.name != node.name && peer.address.port != 0) {
      if (answers.size() >= peers_at_once) {
        answers[answers.size() - peers_at_once].wait();
      }
      answers.push_back(std::async(std::launch::async, check_peer, std::cref(peer)));
    }
  }
  for (std::future<finding>& answer : answers) {
    all.push_back(answer.get());
  }
  return all;
}

} // namespace troupe::tools::doctor
