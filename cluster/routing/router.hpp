#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <variant>
#include <vector>

#include "cluster/routing/route_target.hpp"
#include "cluster/types/cluster_view.hpp"
#include "cluster/types/dispatch.hpp"
#include "cluster/types/event.hpp"
#include "cluster/types/ids.hpp"
#include "cluster/types/time.hpp"

namespace troupe::cluster {

struct router_limits {
  /// New requests that may wait for a replica.
  std::size_t queue_length = 1024;
  /// How long each may wait.
  std::chrono::seconds patience{60};
};

/// Gives each attempt to a ready replica of its endpoint and model, on any live node. It prefers,
/// in this order, a replica that:
///
///  1. has not lately lost an attempt, though one new request at a time may try such a replica;
///  2. is not a prefill replica;
///  3. has the attempt's precopy, even if it has begun to drain since;
///  4. is not on a draining node;
///  5. has the numerics id that the attempt asks for;
///  6. runs suspects if the attempt is one, and none if it is not, so that they hold up only one;
///  7. has the least load;
///  8. has the most of the prompt cached;
///  9. is nearest to the replica that would send it blocks;
/// 10. has waited longest.
///
/// That sender is the cheapest by `prompt_costs`, if any pays. If none does as the prompt seems
/// cached, the replica is still told of a prefill replica, in case it is not.
///
/// While there is none, attempts wait: resumed ones first, then in order of arrival. It knows an
/// attempt from `route` until `finish` or `cancel`, or until it fails it.
class router {
public:
  explicit router(router_limits limits = {}) : limits_(limits) {}

  [[nodiscard]] route_effects follow(const cluster_view& view, time_point now);

  [[nodiscard]] route_effects route(route_request request, time_point now);

  /// Its replica has seen it through. An unknown attempt is ignored, here and below.
  route_effects finish(attempt_id attempt, time_point now);

  [[nodiscard]] route_effects progress(std::span<const attempt_progress> /*news*/,
                                       time_point /*now*/) {
    return {};
  }

  void adopt(shard_plan /*plan*/) {}
  [[nodiscard]] std::vector<shard_load> take_loads(time_point /*now*/) { return {}; }

  /// Lets go of an attempt, waiting or placed.
  route_effects cancel(attempt_id attempt, time_point now);

  /// Fails the attempts, and avoids their replica or node for a while.
  [[nodiscard]] route_effects lose(const attempt_loss& loss, time_point now);

  /// Fails every placed attempt, and places none until the next view.
  [[nodiscard]] route_effects lose_all(const std::string& detail);

  /// Ends the pauses that are over, and fails the attempts that have waited too long.
  [[nodiscard]] route_effects expire(time_point now);

  /// When `expire` may next have work.
  [[nodiscard]] std::optional<time_point> next_deadline() const { return next_deadline_; }

  [[nodiscard]] bool is_placed(attempt_id attempt) const { return placed_.contains(attempt); }

private:
  using target_map = std::map<replica_location, route_target>;

  struct placement {
    target_map::iterator target;
    std::uint64_t cost = 0;
    bool alone = false;
    /// Of the latest move.
    std::optional<time_point> suggested_at;
  };

  struct helping_hand {
    target_map::iterator sender;
    engine::transfer_purpose purpose = engine::transfer_purpose::prefill;
    proximity distance = proximity::node;
    double seconds = 0;
  };

  struct choice {
    target_map::iterator target;
    std::optional<helping_hand> help;
  };

  struct waiting_request {
    route_request request;
    time_point deadline;
  };

  /// All wait equally long, so the first has the earliest deadline.
  using waiting_line = std::deque<waiting_request>;

  [[nodiscard]] std::ranges::subrange<target_map::iterator> targets_of(const std::string& endpoint);
  /// Whether `target` can take over a stream on `from`, with its blocks.
  [[nodiscard]] static bool can_succeed(const route_target& target, const route_target& from);
  /// With `is_fallback`, it is the best prefill replica for a receiver that has nothing cached.
  [[nodiscard]] std::optional<helping_hand> find_help(const route_request& request,
                                                      const route_target& receiver, time_point now,
                                                      bool is_fallback = false);
  /// Notes the prompt in the outlooks of those that will have it.
  [[nodiscard]] std::optional<engine::kv_source> arrange_prompt(const route_request& request,
                                                                const choice& chosen,
                                                                time_point now);
  void suggest_moves(time_point now, route_effects& effects);
  [[nodiscard]] std::optional<choice> choose(const route_request& request, time_point now);
  [[nodiscard]] std::optional<choice> break_tie(const route_request& request,
                                                std::vector<target_map::iterator> equals,
                                                time_point now);
  /// Returns false if there is no replica for it.
  bool place(const route_request& request, time_point now, route_effects& effects);
  [[nodiscard]] route_effects place_waiting(time_point now);
  void shun(const replica_location& failed, loss_kind kind, time_point now);
  void wake_by(std::optional<time_point> deadline);

  router_limits limits_;
  /// One stays for as long as it has placements.
  target_map targets_;
  std::map<attempt_id, placement> placed_;
  waiting_line resumed_;
  waiting_line fresh_;
  std::optional<time_point> next_deadline_;
  std::uint64_t turns_ = 0;
};

} // namespace troupe::cluster
