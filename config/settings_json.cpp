#include "config/settings_json.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "config/config_error.hpp"
#include "config/keys.hpp"

namespace troupe::config {
namespace {

value value_of_json(const nlohmann::json& json, int depth) {
  if (json.is_string()) {
    return {.type = value::kind::string, .text = json.get<std::string>()};
  }
  if (json.is_number_integer() || json.is_boolean()) {
    return {.type = json.is_boolean() ? value::kind::boolean : value::kind::integer,
            .text = json.dump()};
  }
  if (!json.is_structured()) {
    return {.type = json.is_null() ? value::kind::null : value::kind::real, .text = json.dump()};
  }
  value result{.type = json.is_array() ? value::kind::list : value::kind::table};
  for (auto item = json.begin(); item != json.end() && depth < value::max_depth; ++item) {
    if (!item->is_null()) {
      result.items.push_back(value_of_json(*item, depth + 1));
      result.items.back().key = json.is_array() ? "" : item.key();
    }
  }
  return result;
}

nlohmann::json json_of_value(const value& written) {
  if (written.type == value::kind::integer || written.type == value::kind::real ||
      written.type == value::kind::boolean) {
    return nlohmann::json::parse(written.text);
  }
  if (written.type == value::kind::string) {
    return written.text;
  }
  if (written.type == value::kind::list) {
    nlohmann::json list = nlohmann::json::array();
    std::ranges::transform(written.items, std::back_inserter(list), json_of_value);
    return list;
  }
  nlohmann::json object = nlohmann::json::object();
  for (const value& item : written.items) {
    object[item.key] = json_of_value(item);
  }
  return object;
}

void read_object(const nlohmann::json& object, std::string_view name, const key_rules& rules,
                 const std::function<void(const entry&)>& finish = {}) {
  if (!object.is_object()) {
    throw config_error("the settings must be a JSON object");
  }
  value table = value_of_json(object, 0);
  findings found;
  const entry root(table, found);
  if (!name.empty() && !root["name"].is_present()) {
    table.items.push_back({.type = value::kind::string, .text = std::string(name), .key = "name"});
  }
  root.read_keys(rules);
  if (finish) {
    finish(root);
  }
  if (const entry own = root["name"]; !name.empty() && !own.is_doubtful() && own.string() != name) {
    own.report(fmt::format("'{}' is not '{}'; leave the key out", own.string(), name));
  }
  constexpr std::size_t most_shown = 10;
  const std::vector<std::string> errors = found.lines(severity::error);
  std::string joined;
  for (std::size_t index = 0; index < std::min(errors.size(), most_shown); ++index) {
    joined += (index == 0 ? "" : " | ") + errors[index];
  }
  if (!errors.empty()) {
    throw config_error(joined);
  }
}

} // namespace

endpoint_settings endpoint_from_json(const nlohmann::json& object, std::string_view name) {
  endpoint_settings endpoint;
  read_object(object, name, endpoint_keys(endpoint),
              [&](const entry& table) { finish_endpoint(table, endpoint); });
  if (endpoint.name.empty()) {
    endpoint.name = default_endpoint_name(endpoint.model);
  }
  return endpoint;
}

nlohmann::json endpoint_to_json(const endpoint_settings& endpoint) {
  endpoint_settings copy = endpoint;
  return json_of_value(written_table(endpoint_keys(copy)));
}

tenant_update tenant_from_json(const nlohmann::json& object, std::string_view name) {
  tenant_update tenant;
  std::string key_variable;
  read_object(object, name, tenant_keys(tenant, key_variable));
  if (!key_variable.empty()) {
    throw config_error("key_env: only a file can name a variable; give key_sha256 instead");
  }
  if (tenant.key_sha256.empty()) {
    throw config_error("key_sha256: it is missing; give the SHA-256 of the tenant's key, in hex");
  }
  return tenant;
}

nlohmann::json tenant_to_json(const tenant_update& tenant) {
  tenant_update copy = tenant;
  std::string key_variable;
  nlohmann::json object = json_of_value(written_table(tenant_keys(copy, key_variable)));
  // An empty one has to be written, since leaving it out would keep what the tenant has.
  if (tenant.mentions_endpoints) {
    object.emplace("endpoints", "*");
  }
  if (tenant.mentions_limits) {
    object.emplace("limits", nlohmann::json::object());
  }
  if (tenant.mentions_provisioned) {
    object.emplace("provisioned", nlohmann::json::object());
  }
  return object;
}

nlohmann::json tenant_terms_to_json(const tenant_settings& tenant) {
  tenant_update all{tenant};
  all.mentions_endpoints = true;
  all.mentions_limits = true;
  all.mentions_provisioned = true;
  nlohmann::json object = tenant_to_json(all);
  object.erase("name");
  object.erase("key_sha256");
  return object;
}

} // namespace troupe::config
