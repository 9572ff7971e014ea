#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

#include "config/cluster_settings.hpp"
#include "config/document/entry.hpp"

// The keys that say how many replicas and machines there are, and how a new revision takes over.

namespace troupe::config {

key_rules scaling_keys(endpoint_settings& endpoint);
/// `replicas`, where it may be left out.
key_rule replicas_key(std::optional<replica_range>& replicas);
/// Checks that the table counts replicas in only one way.
void finish_counts(const entry& table, endpoint_settings& endpoint);

key_rule machines_key(machine_settings& machines, const std::filesystem::path& folder);

// These throw `config_error`.
std::uint32_t parse_concurrency_target(std::string_view text);
double parse_scale_down_time(std::string_view text);
std::uint32_t parse_traffic(std::string_view text);

} // namespace troupe::config
