#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "actors/framework/work_queue.hpp"
#include "actors/ingress/endpoint_directory.hpp"
#include "actors/ingress/exchange.hpp"
#include "actors/ingress/request_intake.hpp"
#include "actors/ingress/request_tab.hpp"
#include "actors/ingress/return_address.hpp"
#include "transport/telemetry/stage_metrics.hpp"

namespace troupe::actors {

class picture_desk;

/// What routes work with. All may be used from any thread.
struct route_context {
  const endpoint_directory& directory;
  request_intake& intake;
  std::shared_ptr<node_meter> meter;
  work_queue& large_replies;
  picture_desk& pictures;
  transport::telemetry::stage_metrics& metrics;
};

/// One request, as its route sees it.
struct call {
  cluster::request_id id{};
  std::uint64_t random_seed = 0;
  /// What stands in the path for the route's `*`.
  std::string name;
  /// Its body is unpacked, and in UTF-8 unless the route takes bytes.
  transport::http::request request;
  /// Empty for a client that is no tenant.
  std::string tenant;
  endpoint_scope scope;
  return_address client;
  /// Does nothing for a GET.
  request_tab tab;

  [[nodiscard]] bool can_switch() const { return scope.pick && scope.pick->can_switch(); }
  /// That of its header, or else `in_body`. Empty for none.
  [[nodiscard]] std::string session(const std::string& in_body = {}) const;
};

/// Whether its body is an image file, and so no text in any character set.
bool has_image_body(const transport::http::request& request);

/// As clients see it.
std::string to_text(cluster::request_id id);

} // namespace troupe::actors
