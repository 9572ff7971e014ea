#include "actors/ingress/access.hpp"

#include <algorithm>
#include <ctime>

#include "cluster/types/tenant_keys.hpp"
#include "config/sha256.hpp"

namespace troupe::actors {
namespace {

namespace http = transport::http;

bool is_secret(std::optional<std::string_view> offered, const std::string& secret) {
  return offered && !secret.empty() && http::matches_secret(*offered, secret);
}

// The time that a search for a hash takes can tell only about hashes, which lead to no secret.

const cluster::token_record* token_of(std::optional<std::string_view> offered,
                                      const std::vector<cluster::token_record>& tokens) {
  if (!offered || offered->empty()) {
    return nullptr;
  }
  const auto found =
      std::ranges::find(tokens, config::sha256_hex(*offered), &cluster::token_record::sha256);
  return found == tokens.end() ? nullptr : &*found;
}

/// Each thread keeps an index of the keys in the last order that it saw, and so takes no lock.
const std::string* tenant_with_key(std::string_view key, const cluster::node_order& order) {
  thread_local std::optional<cluster::order_stamp> indexed;
  thread_local cluster::key_index index;
  if (indexed != order.stamp) {
    index = cluster::key_index(order.desired.tenants);
    indexed = order.stamp;
  }
  return index.tenant_of(config::sha256_hex(key), std::time(nullptr));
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
  const bool has_tenants = !view->desired().tenants.empty();
  for (const std::optional<std::string_view> key : offers) {
    if (!has_tenants || !key || key->empty()) {
      continue;
    }
    if (const std::string* tenant = tenant_with_key(*key, *view->order)) {
      return *tenant;
    }
  }
  if (secrets.api_key || has_tenants) {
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
    if (const auto* token = token_of(offered, view->desired().tokens)) {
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
