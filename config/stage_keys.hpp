#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "config/document/entry.hpp"
#include "config/endpoint_settings.hpp"

// The keys of what a request passes on its way to a model and back.

namespace troupe::config {

key_rule guards_key(std::vector<guard_settings>& guards);
key_rule media_hosts_key(std::vector<std::string>& hosts);

std::string_view to_string(guard_side side);

/// What is wrong with the guards of `guarded`, given the names of all endpoints.
std::optional<std::string> fault_of_guards(const endpoint_settings& guarded,
                                           std::span<const std::string> endpoints);

/// `HOST`, `HOST:PORT` or `*.DOMAIN`, in lower case. Throws `config_error`.
std::string parse_media_host(std::string_view text);

/// An entry without a port allows any, and `*.` stands for one label or more.
bool lists_host(std::span<const std::string> hosts, std::string_view host, std::string_view port);

} // namespace troupe::config
