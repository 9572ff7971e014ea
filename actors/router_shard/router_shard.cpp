#include "actors/router_shard/router_shard.hpp"

#include <algorithm>
#include <set>

#include "actors/framework/spawn.hpp"
#include "engine/types/invariant.hpp"

namespace troupe::actors {

struct queue_deadline {};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::queue_deadline)

namespace troupe::actors {
namespace {

using self_type = router_shard_actor::extend_with<accepts<queue_deadline>>;

class router_shard {
public:
  router_shard(self_type::pointer self, cluster::router_limits limits)
      : self_(self), router_(limits) {}

  void handle(dispatch work) {
    const cluster::route_request request{work.attempt, work.endpoint, work.sequences.size()};
    const bool is_new = attempts_.try_emplace(request.attempt, held_attempt{work.client}).second;
    invariant(is_new, "an attempt is dispatched once");
    attempts_.at(request.attempt).work = std::move(work);
    perform(router_.route(request, self_->clock().now()));
  }

  void handle(const cancel_dispatch& order) {
    const auto found = attempts_.find(order.attempt);
    if (found == attempts_.end()) {
      return;
    }
    if (const auto replica = router_.replica_of(order.attempt)) {
      self_->send(links_.at(*replica), order);
    } else if (order.sequence) {
      found->second.cancelled_early.insert(*order.sequence);
    } else {
      handle(attempt_finished{order.attempt});
    }
  }

  void handle(const attempt_finished& notice) {
    router_.finish(notice.attempt);
    attempts_.erase(notice.attempt);
  }

  void handle(const worker_arrived& route) {
    // The news that the replica's previous link has ended may still be on its way.
    lose(route.replica);
    links_.emplace(route.replica, route.link);
    self_->monitor(route.link);
    perform(router_.open(route.replica));
  }

  void handle(const worker_departed& /*news*/) {}

  void handle(const view_changed& news) {
    for (const cluster::replica_view& replica : news.view->own().replicas) {
      if (replica.state == cluster::replica_state::draining) {
        router_.close(replica.id);
      }
    }
  }

  void handle(queue_deadline /*tick*/) {
    is_timer_set_ = false;
    perform(router_.expire(self_->clock().now()));
  }

  void handle_down(const caf::down_msg& down) {
    const auto found = std::ranges::find_if(
        links_, [&](const auto& entry) { return entry.second.address() == down.source; });
    if (found != links_.end()) {
      lose(cluster::replica_id(found->first));
    }
  }

private:
  struct held_attempt {
    dispatch_client client;
    /// Until it is placed.
    dispatch work;
    std::set<std::uint32_t> cancelled_early;
  };

  void lose(const cluster::replica_id& replica) {
    links_.erase(replica);
    perform(router_.lose(replica));
  }

  void perform(const cluster::route_effects& effects) {
    for (const cluster::route_effect& effect : effects) {
      std::visit([this](const auto& details) { carry_out(details); }, effect);
    }
    // CAF cannot cancel a delayed message, so there is never more than one.
    if (const auto deadline = router_.next_deadline(); deadline && !is_timer_set_) {
      is_timer_set_ = true;
      self_->scheduled_send(self_, *deadline, queue_deadline{});
    }
  }

  void carry_out(const cluster::place_attempt& effect) {
    held_attempt& attempt = attempts_.at(effect.attempt);
    const worker_link_actor& link = links_.at(effect.replica);
    self_->send(link, assign{std::move(attempt.work), self_type(self_)});
    for (const std::uint32_t sequence : attempt.cancelled_early) {
      self_->send(link, cancel_dispatch{effect.attempt, sequence});
    }
  }

  void carry_out(const cluster::fail_attempt& effect) {
    self_->send(attempts_.at(effect.attempt).client,
                dispatch_failed{effect.attempt, effect.reason, effect.detail});
    attempts_.erase(effect.attempt);
  }

  self_type::pointer self_;
  cluster::router router_;
  std::map<cluster::attempt_id, held_attempt> attempts_;
  std::map<cluster::replica_id, worker_link_actor> links_;
  bool is_timer_set_ = false;
};

} // namespace

router_shard_actor spawn_router_shard(caf::actor_system& system, cluster::router_limits limits) {
  return spawn_actor<self_type, router_shard>(system, limits);
}

} // namespace troupe::actors
