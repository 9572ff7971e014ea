#pragma once

#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include "config/tenant_update.hpp"

// Endpoints and tenants as JSON objects, with the keys and the rules of the config file. A reader
// takes `null` for an absent key, and throws `config_error` with one line that names every wrong
// key. What a writer gives reads back as equal.

namespace troupe::config {

/// Given a `name`, as from a URL, the object may leave its own out, and may not have another.
endpoint_settings endpoint_from_json(const nlohmann::json& object, std::string_view name = {});
/// Leaves out the keys that are absent or empty. `replicas` is always `{"min": N, "max": N}`.
nlohmann::json endpoint_to_json(const endpoint_settings& endpoint);

/// Refuses `key_env`, since a caller may not have a node read its own environment.
tenant_update tenant_from_json(const nlohmann::json& object, std::string_view name = {});
nlohmann::json tenant_to_json(const tenant_update& tenant);
/// Its `endpoints`, `limits` and `provisioned`, even those that are empty.
nlohmann::json tenant_terms_to_json(const tenant_settings& tenant);

} // namespace troupe::config
