#include "actors/ingress/access.hpp"

#include <algorithm>

#include "config/sha256.hpp"

namespace troupe::actors {
namespace {

namespace http = transport::http;

bool is_secret(std::optional<std::string_view> offered, const std::string& secret) {
  return offered && !secret.empty() && http::matches_secret(*offered, secret);
}

/// The time that this takes can tell only about hashes, which lead to no secret.
template <class Record>
const Record* holder_of(std::optional<std::string_view> offered, const std::vector<Record>& holders,
                        std::string Record::*sha256) {
  if (!offered || offered->empty() || holders.empty()) {
    return nullptr;
  }
  const auto found = std::ranges::find(holders, config::sha256_hex(*offered), sha256);
  return found == holders.end() ? nullptr : &*found;
}

} // namespace

std::string identify_tenant(const http::request& request, const credentials& secrets,
                            const cluster::cluster_view* view) {
  const auto offers = {bearer_token(request), request.find_header("x-api-key")};
  for (const std::optional<std::string_view> key : offers) {
    if (secrets.api_key && is_secret(key, *secrets.api_key)) {
      return {};
    }
  }
  if (view == nullptr || !view->order) {
    throw still_starting();
  }
  const std::vector<config::tenant_settings>& tenants = view->desired().tenants;
  for (const std::optional<std::string_view> key : offers) {
    if (const auto* tenant = holder_of(key, tenants, &config::tenant_settings::key_sha256)) {
      return tenant->name;
    }
  }
  if (secrets.api_key || !tenants.empty()) {
    throw http::protocol_error(
        http::status::unauthorized,
        "The API key is missing or wrong; send it as 'Authorization: Bearer KEY'.");
  }
  if (!secrets.may_be_open) {
    throw http::protocol_error(http::status::unauthorized,
                               "Other machines can reach this port, so it wants a tenant's key, "
                               "but the cluster has no tenant.");
  }
  return {};
}

cluster::admin_caller identify_operator(const http::request& request, const credentials& secrets,
                                        const cluster::cluster_view* view) {
  const std::optional<std::string_view> offered = bearer_token(request);
  if (is_secret(offered, secrets.admin_token)) {
    return {std::string(cluster::root_token_name), cluster::admin_role::admin};
  }
  if (view != nullptr && view->order) {
    const std::vector<cluster::token_record>& tokens = view->desired().tokens;
    if (const auto* token = holder_of(offered, tokens, &cluster::token_record::sha256)) {
      return {token->name, token->role, token->sha256};
    }
  } else if (offered) {
    throw still_starting();
  }
  throw http::protocol_error(
      http::status::unauthorized,
      "The admin token is missing or wrong; send it as 'Authorization: Bearer TOKEN'.");
}

engine::request_error still_starting() {
  return {engine::request_fault::unavailable, "",
          "The server is still starting; try again once /ready answers 200."};
}

} // namespace troupe::actors
