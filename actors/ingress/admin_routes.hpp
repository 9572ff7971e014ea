#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "actors/accounts/protocol.hpp"
#include "actors/admin_desk/protocol.hpp"
#include "actors/ingress/return_address.hpp"
#include "actors/recorder/event_archive.hpp"
#include "actors/sharder/shard_board.hpp"
#include "cluster/types/cluster_view.hpp"

namespace troupe::actors {

class node_books;

/// What the admin API works with. All may be used from any thread.
struct admin_context {
  std::string cluster;
  std::shared_ptr<const event_archive> events;
  std::function<void(run_command)> submit;
  std::shared_ptr<const shard_board> shards;
  address<inquiry_desk> accounts;
  std::shared_ptr<node_books> books;
};

struct admin_call {
  /// With its body decoded.
  transport::http::request request;
  cluster::admin_caller caller;
  std::shared_ptr<const cluster::cluster_view> view;
  /// What stands in the path for the route's `*`.
  std::string name;
  return_address client;
};

struct admin_route {
  std::string_view method;
  /// Below `/admin/v1`. A `*` matches one part.
  std::string_view path;
  cluster::admin_role role;
  /// Answers, or submits a command whose outcome will. Throws `engine::request_error` and
  /// `cluster::admin_error`.
  void (*serve)(const admin_context&, admin_call&);
  bool takes_query = false;
};

// Routes that have files of their own.
std::vector<admin_route> scaling_routes();
std::vector<admin_route> shard_routes();
std::vector<admin_route> usage_routes();

struct admin_match {
  /// Null if the path takes only other methods.
  const admin_route* target = nullptr;
  std::string name;
  /// Those that it takes.
  std::vector<std::string_view> methods;
};

/// `path` has no spare slashes.
bool is_admin_path(std::string_view path);

/// Throws `transport::http::protocol_error` if no route has that path.
admin_match find_admin_route(std::string_view method, std::string_view path);

} // namespace troupe::actors
