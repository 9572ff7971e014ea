#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cluster/types/admin_command.hpp"
#include "cluster/types/kept_event.hpp"
#include "transport/http/message.hpp"

// Reads the admin API's bodies, queries and headers. Each throws `engine::request_error` for what
// it does not know, since a misspelt `dry_run` must not be passed over.

namespace troupe::transport::admin {

void expect_no_fields(std::string body);
void expect_no_query(std::string_view query);

cluster::precondition decode_precondition(const http::request& request);
cluster::event_query decode_event_query(std::string_view query);

config::endpoint_settings decode_endpoint(std::string body, const std::string& name);
cluster::scale_target decode_scale(std::string body);
/// Absent: in steps.
std::optional<std::uint32_t> decode_traffic(std::string body);
cluster::recalibrate_endpoint decode_recalibration(std::string body, const std::string& name);
cluster::drain_mode decode_drain(std::string body);
std::string decode_actor_path(std::string body);
cluster::apply_settings decode_apply(std::string body);
cluster::restore_backup decode_restore(std::string_view body, std::string_view query);

struct tenant_request {
  config::tenant_update settings;
  /// Present if the body gave none.
  std::optional<std::string> made_key;
};

tenant_request decode_tenant(std::string body, const std::string& name);

struct key_request {
  cluster::rotate_key command;
  /// Present if the body gave none.
  std::optional<std::string> made_key;
};

/// `now` is in seconds since 1970.
key_request decode_new_key(std::string body, const std::string& tenant, std::int64_t now);
key_request decode_rotation(std::string body, const std::string& tenant, std::int64_t now);
cluster::revoke_key decode_revocation(std::string body, const std::string& tenant);

struct token_request {
  cluster::token_record record;
  std::string made_token;
};

token_request decode_token(std::string body);

} // namespace troupe::transport::admin
