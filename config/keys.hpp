#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "config/cluster_settings.hpp"
#include "config/document/entry.hpp"
#include "config/tenant_update.hpp"

// Every key of the config, each listed once. The rules refer to the settings that they are given.

namespace troupe::config {

/// Of `[cluster]`. Relative paths are taken from `folder`.
key_rules cluster_keys(cluster_settings& cluster, const std::filesystem::path& folder);
key_rules node_keys(node_settings& node);
key_rules endpoint_keys(endpoint_settings& endpoint);
/// Checks the keys of an endpoint against each other, once `endpoint_keys` have read the table.
void finish_endpoint(const entry& table, endpoint_settings& endpoint);
/// `key_variable` gets what `key_env` names.
key_rules tenant_keys(tenant_update& tenant, std::string& key_variable);

/// An absolute path without a slash at its end. A leading `~` stands for the user's home.
std::filesystem::path path_from(const std::filesystem::path& folder, const std::string& text);

} // namespace troupe::config
