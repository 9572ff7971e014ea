#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "actors/ingress/endpoint_directory.hpp"
#include "actors/ingress/stream_table.hpp"

namespace troupe::actors {

/// What routes work with. All may be used from any thread.
struct route_context {
  const endpoint_directory& directory;
  std::function<void(accepted_request)> start;
  std::shared_ptr<node_meter> meter;
};

/// One request, as its route sees it.
struct call {
  cluster::request_id id{};
  std::uint64_t random_seed = 0;
  /// What stands in the path for the route's `*`.
  std::string name;
  std::string body;
  /// Empty for a client that is no tenant.
  std::string tenant;
  endpoint_scope scope;
  /// From its header. Empty for none.
  std::string session;
  return_address client;
  /// Does nothing for a GET.
  request_tab tab;
};

enum class audience : std::uint8_t { anyone, key_holders };

struct route {
  /// A GET is served on the I/O thread, and a POST on a work queue.
  std::string_view method;
  /// A final `*` matches the rest of a path.
  std::string_view path;
  audience allowed;
  /// Answers, or starts a completion that will, or throws `engine::request_error`.
  void (*serve)(const route_context&, call&);
  bool is_completion = false;
};

struct route_match {
  const route* target;
  std::string name;
};

/// Joining a base URL and a path often leaves a slash too many.
std::string without_spare_slashes(std::string_view path);

/// Throws `transport::http::protocol_error` if there is none.
route_match find_route(std::string_view path);

/// Throws `engine::request_error` if the ingress takes no new work.
void refuse_while_draining(const endpoint_directory& directory);

/// As clients see it.
std::string to_text(cluster::request_id id);

} // namespace troupe::actors
