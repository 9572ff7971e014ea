#include "tools/cli/node_command.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <memory>
#include <system_error>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "actors/node_supervisor/node_process.hpp"
#include "config/config_file.hpp"
#include "config/suggestion.hpp"
#include "tools/cli/build_name.hpp"
#include "tools/cli/launch.hpp"
#include "transport/secrets/private_folder.hpp"

namespace troupe::tools {
namespace {

void require_certificates(const config::cluster_settings& cluster,
                          const config::node_settings& self) {
  const auto require = [](const char* key, const std::filesystem::path& file, const char* advice) {
    if (::access(file.c_str(), R_OK) != 0) {
      const std::string why = std::generic_category().message(errno);
      throw config::config_error(
          fmt::format("cluster.{}: cannot read {}: {}; {}", key, file.string(), why, advice));
    }
  };
  if (cluster.tls_dir) {
    for (const std::string& name :
         {std::string("ca.pem"), self.name + ".pem", self.name + ".key"}) {
      require("tls_dir", *cluster.tls_dir / name, "make it with `troupe certs`, and copy it here");
    }
  }
  if (cluster.https && (self.http || self.admin_http)) {
    const char* advice = self.http ? "each ingress needs it" : "admin_http needs it";
    require("https.certificate", cluster.https->certificate, advice);
    require("https.key", cluster.https->key, advice);
  }
}

void load_certificates(actors::node_setup& setup) {
  const config::cluster_settings& cluster = setup.cluster;
  try {
    if (cluster.tls_dir) {
      setup.peer_tls =
          transport::tls::load_node_context(*cluster.tls_dir, cluster.name, setup.self.name);
    }
    if (cluster.https && (setup.self.http || setup.self.admin_http)) {
      setup.https = transport::tls::load_https_context(*cluster.https);
    }
  } catch (const transport::tls::tls_error& error) {
    throw config::config_error(error.what());
  }
}

/// Null without an address. Port 0 is replaced by the port that was bound.
std::shared_ptr<const transport::listener> bind_port(std::optional<config::host_port>& address,
                                                     bool is_https) {
  if (!address) {
    return nullptr;
  }
  transport::listener bound = transport::listen_on(address->host, address->port);
  address->port =
      static_cast<std::uint16_t>(std::stoul(bound.url.substr(bound.url.rfind(':') + 1)));
  if (is_https) {
    bound.url.replace(0, bound.url.find(':'), "https");
  }
  return std::make_shared<transport::listener>(std::move(bound));
}

std::vector<std::filesystem::path> secret_paths(const config::cluster_settings& cluster,
                                                const std::filesystem::path& config_file) {
  std::vector paths{cluster.state_dir, std::filesystem::absolute(config_file)};
  if (cluster.tls_dir) {
    paths.push_back(*cluster.tls_dir);
  }
  if (cluster.https) {
    paths.push_back(cluster.https->key);
  }
  return paths;
}

void say_ports(const actors::node_setup& setup) {
  const config::node_settings& self = setup.self;
  say(fmt::format("Node {} of cluster {}{}", self.name, setup.cluster.name,
                  self.controller ? ", a controller" : ""));
  say(fmt::format("  Listening for nodes on {}{}", to_string(self.listen.value_or(self.address)),
                  setup.cluster.tls_dir ? ", with mutual TLS" : ""));
  if (setup.http_listener) {
    say(fmt::format("  Listening for requests on {}", setup.http_listener->url));
  }
  if (setup.admin_listener) {
    say(fmt::format("  Listening for {} on {}", setup.http_listener ? "admins" : "scrapes",
                    setup.admin_listener->url));
  }
  say(fmt::format("  Its state is in {}", setup.state_dir->string()));
}

} // namespace

config::node_settings& find_own_entry(config::cluster_settings& cluster,
                                      const node_command& arguments) {
  std::vector<std::string_view> names;
  std::string listing;
  for (config::node_settings& node : cluster.nodes) {
    if (node.name == arguments.name) {
      return node;
    }
    names.push_back(node.name);
    listing += (listing.empty() ? "" : ", ") + node.name;
  }
  const auto meant = config::nearest_word(arguments.name, names);
  throw config::config_error(
      fmt::format("--name: {} has no node '{}'; {}", arguments.file.string(), arguments.name,
                  meant ? fmt::format("did you mean '{}'?", *meant) : "its nodes are " + listing));
}

void run_node(const node_command& arguments) {
  const auto began = std::chrono::steady_clock::now();
  config::config_file file = config::load_config_file(arguments.file);
  config::cluster_settings& cluster = file.cluster;
  config::node_settings& self = find_own_entry(cluster, arguments);
  // Any controller may be the one that seeds the store. Other nodes get the hashes from the leader.
  if (self.controller && !file.missing_keys.empty()) {
    throw config::file_errors(file.missing_keys);
  }
  require_certificates(cluster, self);

  std::optional peer_address = self.listen.value_or(self.address);
  actors::node_setup setup{
      .state_dir = cluster.state_dir / self.name,
      .request_log_dir = cluster.state_dir / self.name / "requests",
      .peer_listener = bind_port(peer_address, false),
      .http_listener = bind_port(self.http, cluster.https.has_value()),
      .admin_listener = bind_port(self.admin_http, cluster.https.has_value()),
      .api_key = config::secret_from_environment(config::api_key_variable),
      .worker_command = make_worker_command(file.key_variables),
      .build = std::string(build_name()),
  };
  setup.worker_command.withheld_paths = secret_paths(cluster, arguments.file);
  setup.cluster = cluster;
  setup.self = self;
  load_certificates(setup);
  const transport::file_descriptor lock = transport::claim_private_folder(*setup.state_dir);
  const auto http = setup.http_listener;
  const admin_access admin([&] { return cluster.state_dir; }, "state_dir",
                           (http && setup.admin_listener ? setup.admin_listener : http).get());
  setup.admin_token = admin.token();
  setup.on_ready = [&](const cluster::cluster_view& view) {
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - began;
    if (http) {
      say_replicas(view);
    }
    say(fmt::format("Ready in {:.2f} s. {}", taken.count(),
                    http ? fmt::format("OpenAI clients: base URL {}/v1", http->url)
                         : fmt::format("Node {} has joined", self.name)));
  };

  say_ports(setup);
  if (http) {
    say(fmt::format("  The admin token is in {}", admin.place()));
    say(fmt::format("  Its web page is at {}/ui",
                    (setup.admin_listener ? setup.admin_listener : http)->url));
  }
  for (const std::string& warning : file.warnings) {
    spdlog::warn("{}", warning);
  }
  actors::run_node_process(std::move(setup));
}

} // namespace troupe::tools
