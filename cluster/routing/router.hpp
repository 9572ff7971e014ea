#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cluster/routing/endpoint_router.hpp"
#include "cluster/routing/route_request.hpp"
#include "cluster/types/cluster_view.hpp"

namespace troupe::cluster {

/// Gives each attempt to a ready replica of its endpoint and model, on any live node, when that
/// replica can begin it. `fleet` says which replica, and `endpoint_router` when.
///
/// It knows an attempt from `route` until `finish` or `cancel`, or until it fails it, and ignores
/// news of any other.
class router {
public:
  explicit router(router_limits limits = {}) : limits_(limits) {}
  router(const router&) = delete;
  router& operator=(const router&) = delete;
  ~router() = default;

  [[nodiscard]] route_effects follow(const cluster_view& view, time_point now);
  void adopt(shard_plan plan);

  [[nodiscard]] route_effects route(route_request request, time_point now);
  [[nodiscard]] route_effects progress(std::span<const attempt_progress> news, time_point now);

  /// Its replica has seen it through.
  route_effects finish(attempt_id attempt, time_point now);

  /// Lets go of an attempt, waiting or placed.
  route_effects cancel(attempt_id attempt, time_point now);

  /// Fails the attempts, and avoids their replica or node for a while.
  [[nodiscard]] route_effects lose(const attempt_loss& loss, time_point now);

  /// Fails every placed attempt, and places none until the next view.
  [[nodiscard]] route_effects lose_all(const std::string& detail, time_point now);

  /// Places what replicas can begin by now, and fails the attempts that have waited too long.
  [[nodiscard]] route_effects expire(time_point now);

  /// When `expire` may next have work.
  [[nodiscard]] std::optional<time_point> next_deadline() const;

  [[nodiscard]] bool is_placed(attempt_id attempt) const;

  [[nodiscard]] std::vector<shard_load> take_loads(time_point now);

  /// Whether any attempt has yet to be placed.
  [[nodiscard]] bool has_waiting() const;
  /// Leaves out the endpoints that are idle.
  [[nodiscard]] std::vector<endpoint_use> use(time_point now) const;

private:
  endpoint_router& endpoint(const std::string& name);
  /// Hands over what the call has gathered.
  route_effects take_effects();

  router_limits limits_;
  route_effects effects_;
  std::map<std::string, endpoint_router> endpoints_;
  std::map<attempt_id, endpoint_router*> attempts_;
};

} // namespace troupe::cluster
