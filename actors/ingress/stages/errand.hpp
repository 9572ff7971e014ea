#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <variant>

#include "actors/ingress/call.hpp"

namespace troupe::actors {

/// A job that a request needs of another endpoint. It is routed, retried and accounted for like any
/// other, under that request's tenant.
struct errand {
  /// The answer's payload, or why there is none.
  using outcome = std::variant<std::string, engine::request_error>;

  std::string endpoint;
  /// As in an `accepted_request`.
  std::string model;
  std::uint64_t revision = 0;
  engine::opaque_job job;
  std::optional<std::chrono::milliseconds> patience;
  /// Called once, on the ingress actor's thread, unless the errand is recalled.
  std::function<void(outcome)> done;
};

struct errand_sender {
  std::string request_id;
  std::string tenant;
  std::shared_ptr<request_scribe> scribe;
};

/// For the intake.
accepted_request accept_errand(const route_context& context, const errand_sender& sender,
                               errand wanted);

} // namespace troupe::actors
