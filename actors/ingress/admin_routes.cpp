#include "actors/ingress/admin_routes.hpp"

#include <algorithm>
#include <array>
#include <ctime>
#include <utility>

#include <fmt/format.h>

#include "cluster/admin/capacity_survey.hpp"
#include "cluster/placement/sold_capacity.hpp"
#include "transport/admin/capacity.hpp"
#include "transport/admin/events.hpp"
#include "transport/admin/gpus.hpp"
#include "transport/admin/listings.hpp"
#include "transport/admin/outcomes.hpp"
#include "transport/admin/requests.hpp"
#include "transport/http/charset.hpp"
#include "transport/json/json_text.hpp"
#include "transport/store/backup_file.hpp"

namespace troupe::actors {
namespace {

namespace admin = transport::admin;
namespace http = transport::http;
using cluster::admin_fault;
using cluster::admin_outcome;
using cluster::admin_role;
using cluster::state_command;
using http::json_response;

constexpr std::string_view admin_prefix = "/admin/v1";

using outcome_wording = std::function<http::response(const admin_outcome&)>;

/// Sees to it that a client is answered even if its command is lost with a desk that has failed.
class awaited_answer {
public:
  awaited_answer(return_address client, outcome_wording word)
      : client_(std::move(client)), word_(std::move(word)) {}
  awaited_answer(const awaited_answer&) = delete;
  awaited_answer& operator=(const awaited_answer&) = delete;

  ~awaited_answer() {
    give({admin_fault::not_applied, "This node's admin desk is restarting. Nothing has changed."});
  }

  void give(const admin_outcome& outcome) {
    if (!std::exchange(is_given_, true)) {
      client_.send(outcome.fault ? admin::fault_response(*outcome.fault, outcome.message)
                                 : word_(outcome));
    }
  }

private:
  return_address client_;
  outcome_wording word_;
  bool is_given_ = false;
};

http::response plain_outcome(const admin_outcome& outcome) {
  return json_response(admin::encode_outcome(outcome, std::nullopt));
}

bool has_created(const admin_outcome& outcome) {
  return !outcome.changes.empty() && outcome.changes.front().action == "create";
}

/// For a command that makes or replaces the one thing that it names.
outcome_wording put_outcome(std::optional<admin::new_secret> secret) {
  return [secret = std::move(secret)](const admin_outcome& outcome) {
    return json_response(admin::encode_outcome(outcome, secret),
                         has_created(outcome) ? http::status::created : http::status::ok);
  };
}

void submit(const admin_context& context, const admin_call& call, cluster::admin_command command,
            const std::string& node, outcome_wording word = plain_outcome) {
  const auto answer = std::make_shared<awaited_answer>(call.client, std::move(word));
  context.submit({std::move(command), node, call.caller,
                  [answer](const admin_outcome& outcome) { answer->give(outcome); }});
}

void change(const admin_context& context, const admin_call& call, state_command command,
            outcome_wording word = plain_outcome) {
  submit(context, call, std::move(command), "", std::move(word));
}

std::string take_json(admin_call& call) {
  return http::to_utf8(std::move(call.request.body),
                       call.request.find_header("content-type").value_or(""));
}

/// An empty list would pass for the truth, and an empty backup would delete all when restored.
void require_state(const admin_call& call) {
  if (!call.view->order) {
    throw cluster::admin_error(admin_fault::not_applied,
                               "This node has not yet had the cluster's state from a leader.");
  }
}

template <std::string (*Encode)(const cluster::cluster_view&)>
void list(const admin_context& /*context*/, admin_call& call) {
  call.client.send(json_response(Encode(*call.view)));
}

template <std::string (*Encode)(const cluster::cluster_view&)>
void list_stored(const admin_context& context, admin_call& call) {
  require_state(call);
  list<Encode>(context, call);
}

void show_cluster(const admin_context& context, admin_call& call) {
  call.client.send(json_response(admin::encode_cluster(context.cluster, *call.view, call.caller)));
}

void list_events(const admin_context& context, admin_call& call) {
  const cluster::event_query query = admin::decode_event_query(call.request.query);
  call.client.send(json_response(admin::encode_event_list(context.events->find(query))));
}

void list_endpoints(const admin_context& /*context*/, admin_call& call) {
  require_state(call);
  const cluster::desired_state& state = call.view->desired();
  admin::replica_floors floors;
  for (const cluster::endpoint_record& endpoint : state.endpoints) {
    floors.emplace(endpoint.settings.name, cluster::replica_floor(endpoint, state, *call.view));
  }
  call.client.send(json_response(admin::encode_endpoints(*call.view, call.caller.role, floors)));
}

void show_capacity(const admin_context& /*context*/, admin_call& call) {
  require_state(call);
  call.client.send(json_response(admin::encode_capacity(cluster::survey_capacity(*call.view))));
}

void recalibrate_endpoint(const admin_context& context, admin_call& call) {
  change(context, call, admin::decode_recalibration(take_json(call), call.name));
}

void show_endpoint(const admin_context& /*context*/, admin_call& call) {
  require_state(call);
  const auto& endpoint = require_named(call.view->desired().endpoints, "endpoint", call.name);
  http::response response =
      json_response(admin::encode_settings(endpoint.settings, call.caller.role));
  response.headers.push_back({"etag", fmt::format("\"{}\"", endpoint.version)});
  call.client.send(std::move(response));
}

void put_endpoint(const admin_context& context, admin_call& call) {
  change(context, call,
         cluster::put_endpoint{admin::decode_endpoint(take_json(call), call.name),
                               admin::decode_precondition(call.request)},
         put_outcome(std::nullopt));
}

void scale_endpoint(const admin_context& context, admin_call& call) {
  change(context, call,
         cluster::scale_endpoint{call.name, admin::decode_scale(take_json(call)),
                                 admin::decode_precondition(call.request)});
}

void set_traffic(const admin_context& context, admin_call& call) {
  change(context, call,
         cluster::set_traffic{call.name, admin::decode_traffic(take_json(call)),
                              admin::decode_precondition(call.request)});
}

/// For a command that has nothing but the name in the path, and for an endpoint its precondition.
template <class Command>
void by_name(const admin_context& context, admin_call& call) {
  admin::expect_no_fields(take_json(call));
  Command command{call.name};
  if constexpr (requires { command.only_if; }) {
    command.only_if = admin::decode_precondition(call.request);
  }
  change(context, call, std::move(command));
}

void drain_node(const admin_context& context, admin_call& call) {
  change(context, call, cluster::set_drain{call.name, admin::decode_drain(take_json(call))});
}

void restart_actor(const admin_context& context, admin_call& call) {
  if (call.view->find_node(call.name) == nullptr) {
    require_named(call.view->desired().nodes, "node", call.name);
  }
  submit(context, call, cluster::kill_actor{admin::decode_actor_path(take_json(call))}, call.name);
}

cluster::replica_view placed_replica(const admin_call& call) {
  std::vector<std::string> known;
  for (const cluster::replica_view& replica : call.view->replicas_and_followers()) {
    if (known.emplace_back(to_string(replica.id)) != call.name) {
      continue;
    }
    if (replica.state == cluster::replica_state::pending) {
      throw cluster::admin_error(admin_fault::conflict,
                                 fmt::format("Replica {} is on no node: {}.", call.name,
                                             replica.last_error.value_or("it is pending")));
    }
    return replica;
  }
  throw cluster::no_such("replica", call.name, known);
}

void replace_worker(const admin_context& context, admin_call& call) {
  admin::expect_no_fields(take_json(call));
  const cluster::replica_view replica = placed_replica(call);
  submit(context, call, cluster::replace_worker{replica.id}, replica.node);
}

void show_logs(const admin_context& context, admin_call& call) {
  const cluster::replica_view replica = placed_replica(call);
  submit(context, call, cluster::fetch_logs{replica.id}, replica.node,
         [id = call.name, node = replica.node](const admin_outcome& outcome) {
           return json_response(admin::encode_logs(id, node, outcome.message));
         });
}

void apply_settings(const admin_context& context, admin_call& call) {
  change(context, call, admin::decode_apply(take_json(call)));
}

std::optional<admin::new_secret> key_to_show(const std::optional<std::string>& made_key) {
  return made_key ? std::optional(admin::new_secret{"key", *made_key}) : std::nullopt;
}

void list_tenants(const admin_context& /*context*/, admin_call& call) {
  require_state(call);
  call.client.send(json_response(admin::encode_tenants(*call.view, std::time(nullptr))));
}

void put_tenant(const admin_context& context, admin_call& call) {
  const admin::tenant_request request = admin::decode_tenant(take_json(call), call.name);
  const auto word = [request](const admin_outcome& outcome) {
    const bool is_key_unused = request.settings.keeps_key && !has_created(outcome);
    return put_outcome(is_key_unused ? std::nullopt : key_to_show(request.made_key))(outcome);
  };
  change(context, call, cluster::put_tenant{request.settings}, word);
}

void list_keys(const admin_context& /*context*/, admin_call& call) {
  require_state(call);
  const auto& tenant = cluster::require_named(call.view->desired().tenants, "tenant", call.name);
  call.client.send(json_response(admin::encode_keys(tenant, std::time(nullptr))));
}

void add_key(const admin_context& context, admin_call& call) {
  const auto request = admin::decode_new_key(take_json(call), call.name, std::time(nullptr));
  change(context, call, static_cast<const cluster::add_key&>(request.command),
         [secret = key_to_show(request.made_key)](const admin_outcome& outcome) {
           return json_response(admin::encode_outcome(outcome, secret), http::status::created);
         });
}

void rotate_key(const admin_context& context, admin_call& call) {
  const auto request = admin::decode_rotation(take_json(call), call.name, std::time(nullptr));
  change(context, call, request.command, put_outcome(key_to_show(request.made_key)));
}

void revoke_key(const admin_context& context, admin_call& call) {
  change(context, call, admin::decode_revocation(take_json(call), call.name));
}

void create_token(const admin_context& context, admin_call& call) {
  const admin::token_request request = admin::decode_token(take_json(call));
  change(context, call, cluster::create_token{request.record},
         put_outcome(admin::new_secret{"token", request.made_token}));
}

void send_backup(const admin_context& /*context*/, admin_call& call) {
  require_state(call);
  call.client.send({.headers = {{"content-type", "application/octet-stream"}},
                    .body = transport::store::encode_backup(call.view->desired())});
}

void restore_backup(const admin_context& context, admin_call& call) {
  change(context, call, admin::decode_restore(call.request.body, call.request.query));
}

void finalize_upgrade(const admin_context& context, admin_call& call) {
  admin::expect_no_fields(take_json(call));
  change(context, call, cluster::finalize_upgrade{});
}

constexpr auto admin_routes = std::to_array<admin_route>({
    {"GET", "/cluster", admin_role::read, show_cluster},
    {"GET", "/nodes", admin_role::read, list<admin::encode_nodes>},
    {"DELETE", "/nodes/*", admin_role::admin, by_name<cluster::forget_node>},
    {"POST", "/nodes/*/drain", admin_role::operate, drain_node},
    {"POST", "/nodes/*/undrain", admin_role::operate, by_name<cluster::set_drain>},
    {"POST", "/nodes/*/restart-actor", admin_role::operate, restart_actor},
    {"GET", "/endpoints", admin_role::read, list_endpoints},
    {"GET", "/endpoints/*", admin_role::read, show_endpoint},
    {"PUT", "/endpoints/*", admin_role::admin, put_endpoint},
    {"DELETE", "/endpoints/*", admin_role::admin, by_name<cluster::delete_endpoint>},
    {"POST", "/endpoints/*/scale", admin_role::operate, scale_endpoint},
    {"POST", "/endpoints/*/restart", admin_role::operate, by_name<cluster::restart_endpoint>},
    {"POST", "/endpoints/*/rollback", admin_role::operate, by_name<cluster::roll_back_endpoint>},
    {"POST", "/endpoints/*/traffic", admin_role::operate, set_traffic},
    {"POST", "/endpoints/*/recalibrate", admin_role::admin, recalibrate_endpoint},
    {"GET", "/capacity", admin_role::read, show_capacity},
    {"GET", "/gpus", admin_role::read, list<admin::encode_gpus>},
    {"GET", "/replicas", admin_role::read, list<admin::encode_replicas>},
    {"POST", "/replicas/*/restart", admin_role::operate, replace_worker},
    {"GET", "/replicas/*/logs", admin_role::operate, show_logs},
    {"GET", "/workers", admin_role::read, list<admin::encode_workers>},
    {"GET", "/kv", admin_role::read, list<admin::encode_kv>},
    {"GET", "/tree", admin_role::read, list<admin::encode_tree>},
    {"GET", "/events", admin_role::read, list_events, true},
    {"POST", "/apply", admin_role::admin, apply_settings},
    {"GET", "/tenants", admin_role::read, list_tenants},
    {"PUT", "/tenants/*", admin_role::admin, put_tenant},
    {"DELETE", "/tenants/*", admin_role::admin, by_name<cluster::delete_tenant>},
    {"GET", "/tenants/*/keys", admin_role::read, list_keys},
    {"POST", "/tenants/*/keys", admin_role::admin, add_key},
    {"POST", "/tenants/*/rotate-key", admin_role::admin, rotate_key},
    {"POST", "/tenants/*/revoke-key", admin_role::admin, revoke_key},
    {"GET", "/tokens", admin_role::admin, list_stored<admin::encode_tokens>},
    {"POST", "/tokens", admin_role::admin, create_token},
    {"DELETE", "/tokens/*", admin_role::admin, by_name<cluster::delete_token>},
    {"GET", "/backup", admin_role::admin, send_backup},
    {"POST", "/restore", admin_role::admin, restore_backup, true},
    {"GET", "/upgrade", admin_role::read, list_stored<admin::encode_upgrade>},
    {"POST", "/upgrade/finalize", admin_role::admin, finalize_upgrade},
});

const std::vector<admin_route>& all_admin_routes() {
  static const std::vector<admin_route> routes = [] {
    std::vector<admin_route> all(admin_routes.begin(), admin_routes.end());
    for (const std::vector<admin_route>& more :
         {scaling_routes(), shard_routes(), usage_routes()}) {
      all.insert(all.end(), more.begin(), more.end());
    }
    return all;
  }();
  return routes;
}

/// What stands for the pattern's `*`, if the path fits it.
std::optional<std::string_view> name_in(std::string_view path, std::string_view pattern) {
  const std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) {
    return path == pattern ? std::optional<std::string_view>("") : std::nullopt;
  }
  if (!path.starts_with(pattern.substr(0, star))) {
    return std::nullopt;
  }
  const std::string_view name = path.substr(star, path.find('/', star) - star);
  const bool fits = path.substr(star + name.size()) == pattern.substr(star + 1);
  return fits ? std::optional(name) : std::nullopt;
}

} // namespace

bool is_admin_path(std::string_view path) {
  return path == "/admin" || path.starts_with("/admin/");
}

admin_match find_admin_route(std::string_view method, std::string_view path) {
  const std::string_view rest =
      path.starts_with(admin_prefix) ? path.substr(admin_prefix.size()) : "";
  admin_match match;
  std::vector<std::string_view> known;
  for (const admin_route& candidate : all_admin_routes()) {
    if (const auto name = name_in(rest, candidate.path)) {
      match.name = *name;
      match.methods.push_back(candidate.method);
      match.target = candidate.method == method ? &candidate : match.target;
    } else if (known.empty() || known.back() != candidate.path) {
      known.push_back(candidate.path);
    }
  }
  if (match.methods.empty()) {
    throw http::protocol_error(
        http::status::not_found,
        fmt::format("There is nothing at '{}'; the routes below {} are {}.",
                    transport::json::excerpt(path), admin_prefix, fmt::join(known, ", ")));
  }
  return match;
}

} // namespace troupe::actors
