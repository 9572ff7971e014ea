#pragma once

#include <string>
#include <string_view>

#include "config/cluster_settings.hpp"

// A file is judged alike on every machine, so none of these looks a name up.

namespace troupe::config {

/// Reads `HOST:PORT` or `[IPV6]:PORT`, where the port may be 0. Gives an IP address in its usual
/// spelling and a name in lower case. Throws `config_error`.
host_port parse_host_port(std::string_view text);

/// Reads `*`, or `SCHEME://HOST[:PORT]`, and returns it as browsers send it. Throws `config_error`.
std::string parse_origin(const std::string& text);

/// Reads `http://HOST:PORT` or `https://HOST:PORT`. Throws `config_error`.
host_port parse_server_url(std::string_view text);

/// Reads `FIRST-LAST`, `FIRST:LAST` or one port. Throws `config_error`.
port_range parse_port_range(std::string_view text);

/// As in `7500-7599`.
std::string to_string(port_range ports);

/// Where a node's workers listen for KV blocks: `listen` if that names one address, or else
/// `address`. The node of `serve` has neither, and stays on loopback.
std::string transfer_host(const node_settings& node);

/// Whether it is `localhost`, `::1` or in 127.0.0.0/8.
bool names_loopback(const std::string& host);

/// Whether it is `0.0.0.0` or `::`.
bool names_every_address(const std::string& host);

} // namespace troupe::config
