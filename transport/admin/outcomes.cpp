#include "transport/admin/outcomes.hpp"

#include <algorithm>
#include <set>

#include "cluster/types/tenant_keys.hpp"
#include "config/settings_json.hpp"
#include "transport/admin/prices.hpp"
#include "transport/openai/errors.hpp"

namespace troupe::transport::admin {
namespace {

/// Never with a hash: the change is shown, logged and passed around.
nlohmann::json tenant_side(const config::tenant_settings& tenant,
                           const std::optional<config::tenant_settings>& earlier) {
  nlohmann::json side = config::tenant_terms_to_json(tenant);
  const std::vector<config::tenant_key> known = cluster::keys_of(earlier.value_or(tenant));
  side["keys"] = nlohmann::json::array();
  for (const config::tenant_key& key : cluster::keys_of(tenant)) {
    const bool is_new = std::ranges::count(known, key.sha256, &config::tenant_key::sha256) == 0;
    if (cluster::works_at(key, 0)) {
      side["keys"].push_back(key.name + (key.expires_at ? " (rotated)" : "") +
                             (is_new ? " (new)" : ""));
    }
  }
  return side;
}

ordered_json differing_fields(const cluster::state_change& change) {
  ordered_json fields = ordered_json::array();
  nlohmann::json before;
  nlohmann::json after;
  if (change.after) {
    before = change.before ? config::endpoint_to_json(*change.before) : nlohmann::json();
    before["prices"] = describe_prices(change.prices_before);
    after = config::endpoint_to_json(*change.after);
    after["prices"] = describe_prices(change.prices_after);
  } else if (const auto& tenant = change.tenant_after) {
    const config::tenant_settings plain{tenant->name, tenant->key_sha256};
    before = tenant_side(change.tenant_before.value_or(plain), std::nullopt);
    after = tenant_side(*tenant, change.tenant_before);
  }
  std::set<std::string> keys;
  for (const nlohmann::json* side : {&before, &after}) {
    for (const auto& entry : side->items()) {
      keys.insert(entry.key());
    }
  }
  keys.erase("name");
  for (const std::string& key : keys) {
    if (before[key] != after[key]) {
      fields.push_back({{"field", key}, {"from", before[key]}, {"to", after[key]}});
    }
  }
  return fields;
}

} // namespace

std::string encode_outcome(const cluster::admin_outcome& outcome,
                           const std::optional<new_secret>& secret) {
  ordered_json changes = ordered_json::array();
  for (const cluster::state_change& change : outcome.changes) {
    changes.push_back({{"kind", change.kind},
                       {"name", change.name},
                       {"action", change.action},
                       {"restarts", change.restarts},
                       {"fields", differing_fields(change)}});
  }
  ordered_json body{
      {"message", outcome.message},
      {"version", outcome.mark ? ordered_json(outcome.mark->version) : ordered_json()},
      {"changes", std::move(changes)}};
  if (secret) {
    body[secret->field] = secret->value;
  }
  return to_text(body);
}

std::string encode_logs(const std::string& replica, const std::string& node,
                        const std::string& text) {
  return to_text({{"replica", replica}, {"node", node}, {"text", text}});
}

http::response fault_response(cluster::admin_fault fault, const std::string& message) {
  using cluster::admin_fault;
  using http::status;
  switch (fault) {
    case admin_fault::revoked:
      return openai::error_response(http::protocol_error(status::unauthorized, message));
    case admin_fault::not_found:
      return openai::error_response(status::not_found, "not_found", message);
    case admin_fault::conflict:
      return openai::error_response(status::conflict, "conflict", message);
    case admin_fault::precondition_failed:
      return openai::error_response(status::precondition_failed, "precondition_failed", message);
    case admin_fault::not_applied:
      return openai::error_response(status::unavailable, "not_applied", message);
    case admin_fault::outcome_unknown:
      break;
  }
  http::response response = openai::error_response(status::unavailable, "outcome_unknown", message);
  // A client that repeated it unasked might make the change twice.
  std::erase_if(response.headers, [](const auto& each) { return each.name == "retry-after"; });
  return response;
}

} // namespace troupe::transport::admin
