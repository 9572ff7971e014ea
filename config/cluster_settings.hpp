#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/endpoint_settings.hpp"

namespace troupe::config {

struct host_port {
  /// A name or an address; an IPv6 address without its brackets.
  std::string host;
  std::uint16_t port = 0;

  bool operator==(const host_port&) const = default;
};

/// As in `127.0.0.1:7400` or `[::1]:7400`.
std::string to_string(const host_port& address);

struct port_range {
  std::uint16_t first = 0;
  std::uint16_t last = 0;

  bool operator==(const port_range&) const = default;
};

struct node_settings {
  std::string name;
  /// Where peers reach it. A controller's etcd takes the next two ports.
  host_port address;
  /// Where it binds, if that is not `address`.
  std::optional<host_port> listen;
  /// Present: it is an ingress.
  std::optional<host_port> http;
  /// Present: `/admin` is served here and not at `http`.
  std::optional<host_port> admin_http;
  bool controller = false;
  std::string rack;
  std::string region;
  label_set labels;
  /// Absent: detected.
  std::optional<std::uint32_t> cpus;
  std::optional<std::uint64_t> memory_bytes;
  /// Where its workers listen for KV blocks over TCP. Absent: any port.
  std::optional<port_range> transfer_ports;
  /// Those that it may use, as nvidia-smi numbers them. Absent: all that it can see.
  std::optional<std::vector<std::uint32_t>> gpus;

  bool operator==(const node_settings&) const = default;
};

/// Each is for a minute, over all endpoints and all ingress nodes. Absent: no limit.
struct tenant_limits {
  std::optional<std::uint64_t> requests;
  /// Of prompts and output together.
  std::optional<std::uint64_t> tokens;
  std::optional<double> model_units;

  bool operator==(const tenant_limits&) const = default;
};

/// A key that a tenant has beside its own `key_sha256`.
struct tenant_key {
  std::string name;
  std::string sha256;
  /// In seconds since 1970. Present: it has been rotated, and works until then.
  std::optional<std::int64_t> expires_at;

  bool operator==(const tenant_key&) const = default;
};

struct tenant_settings {
  std::string name;
  /// In lower-case hex. The loader hashes the key that `key_env` names, and keeps no key.
  std::string key_sha256;
  std::vector<tenant_key> keys;
  /// Those that it may use. Absent: all.
  std::optional<std::vector<std::string>> endpoints;
  tenant_limits limits;
  /// The model units a minute that it is guaranteed, by endpoint.
  std::map<std::string, double> provisioned;

  bool operator==(const tenant_settings&) const = default;
};

/// PEM files.
struct certificate_files {
  /// The chain, starting with the holder's own.
  std::filesystem::path certificate;
  std::filesystem::path key;
};

/// How the cluster gets and gives up machines.
struct machine_settings {
  /// A program and its first arguments. Empty: an operator does it.
  std::vector<std::string> command;
  /// For how long a node must have been needless.
  double idle_seconds = 600;
};

/// The config file. Its paths are absolute, relative ones having been taken from its folder.
struct cluster_settings {
  std::string name;
  std::filesystem::path state_dir;
  /// Beyond loopback, allows inference without keys and links without TLS.
  bool insecure = false;
  /// Present: links use mutual TLS, with `ca.pem`, `NODE.pem` and `NODE.key` from this folder.
  std::optional<std::filesystem::path> tls_dir;
  /// Present: ingresses serve HTTPS.
  std::optional<certificate_files> https;
  /// Of an existing etcd. Empty: SQLite for one controller, and an etcd of their own for several.
  std::vector<std::string> etcd_urls;
  std::vector<node_settings> nodes;
  std::vector<endpoint_settings> endpoints;
  std::vector<tenant_settings> tenants;
  /// It answers `/invocations`. Empty: the first that is deployed.
  std::string default_endpoint;
  machine_settings machines;
  /// Web pages of these may call the inference routes. "*" stands for all.
  std::vector<std::string> cors_origins;
};

} // namespace troupe::config
