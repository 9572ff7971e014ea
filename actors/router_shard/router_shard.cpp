#include "actors/router_shard/router_shard.hpp"

#include <algorithm>
#include <random>
#include <set>

#include <fmt/core.h>

#include "actors/framework/alarm_clock.hpp"
#include "actors/framework/spawn.hpp"
#include "actors/framework/watched_address.hpp"
#include "actors/router_shard/request_outline.hpp"
#include "cluster/routing/quarantine.hpp"
#include "cluster/routing/router.hpp"
#include "engine/types/invariant.hpp"

namespace troupe::actors {

struct queue_deadline {};

struct lines_due {};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::queue_deadline)
TROUPE_LOCAL_MESSAGE(troupe::actors::lines_due)

namespace troupe::actors {
namespace {

using self_type = router_shard_actor::extend_with<accepts<queue_deadline, lines_due>>;

/// Repeating the quarantine reaches the ingresses that were away or have been restarted.
constexpr std::chrono::seconds share_interval{2};
/// While requests wait, the node's status says how many at this interval.
constexpr std::chrono::milliseconds lines_interval{100};

class router_shard {
public:
  router_shard(self_type::pointer self, const router_shard_settings& settings)
      : self_(self),
        relay_(settings.relay),
        recorder_(settings.recorder),
        sharder_(settings.sharder),
        journal_(settings.journal),
        membership_(settings.membership) {}

  void handle(dispatch work) {
    if (const auto left = quarantine_.time_left(work.wishes.input, now())) {
      self_->send(work.client,
                  dispatch_failed{work.attempt, cluster::dispatch_failure::quarantined,
                                  fmt::format("This input has crashed or hung a worker of {}, and "
                                              "is refused for another {} s; change the input.",
                                              work.endpoint, left->count())});
      return;
    }
    if (clients_.insert(work.client.address()).second) {
      self_->monitor(work.client);
    }
    cluster::route_request request =
        outline_request(work.attempt, work.endpoint, work.sequences, work.wishes, salt_);
    request.alone = work.alone;
    const bool is_new = attempts_.try_emplace(request.attempt, held_attempt{work.client}).second;
    invariant(is_new, "an attempt is dispatched once");
    attempts_.at(request.attempt).work = std::move(work);
    perform(router_.route(std::move(request), now()));
  }

  void handle(const cancel_dispatch& order) {
    const auto found = attempts_.find(order.attempt);
    if (found == attempts_.end()) {
      return;
    }
    if (router_.is_placed(order.attempt)) {
      self_->send(relay_.get(), order);
    } else if (order.sequence) {
      found->second.cancelled_early.insert(*order.sequence);
    }
    if (!order.sequence) {
      attempts_.erase(found);
      perform(router_.cancel(order.attempt, now()));
    }
  }

  void handle(const blame_input& verdict) {
    quarantine_.blame(verdict.input, now());
    share_quarantine();
    carry_out(cluster::event{
        "input_quarantined", verdict.endpoint,
        fmt::format("the input of request {:016x} is refused for {} minutes; it ran alone, and {}",
                    static_cast<std::uint64_t>(verdict.request), cluster::quarantine_time.count(),
                    verdict.detail)});
  }

  void handle(const quarantine_news& news) { quarantine_.learn(news.inputs, now()); }

  void handle(const attempt_finished& notice) {
    attempts_.erase(notice.attempt);
    perform(router_.finish(notice.attempt, now()));
  }

  void handle(const dispatch_progress& news) { perform(router_.progress(news.attempts, now())); }

  void handle(shards_planned news) { router_.adopt(std::move(news.plan)); }

  void handle(const attempts_lost& notice) { perform(router_.lose(notice.loss, now())); }

  void handle(const view_changed& news) {
    relay_.refresh(self_);
    if (relay_.get()) {
      perform(router_.follow(*news.view, now()));
    }
    if (now() >= next_share_) {
      share_quarantine();
    }
    if (now() >= next_report_) {
      next_report_ = now() + shard_report_interval;
      sharder_.send(report_shard_loads{router_.take_loads(now())});
    }
    report_demand(*news.view);
  }

  void handle(queue_deadline /*tick*/) {
    alarm_.rang();
    perform(router_.expire(now()));
  }

  void handle(lines_due /*tick*/) {
    membership_.send(report_use{router_.use(now())});
    is_reporting_lines_ = router_.has_waiting();
    if (is_reporting_lines_) {
      self_->delayed_send(self_, lines_interval, lines_due{});
    }
  }

  void handle_down(const caf::down_msg& down) {
    if (relay_.has_ended(down)) {
      perform(router_.lose_all("this node's relay has failed", now()));
      return;
    }
    clients_.erase(down.source);
    std::vector<cluster::attempt_id> orphans;
    for (const auto& [attempt, held] : attempts_) {
      if (held.client.address() == down.source) {
        orphans.push_back(attempt);
      }
    }
    for (const cluster::attempt_id attempt : orphans) {
      handle(cancel_dispatch{attempt});
    }
  }

private:
  struct held_attempt {
    dispatch_client client;
    /// Until it is placed.
    dispatch work;
    std::set<std::uint32_t> cancelled_early;
  };

  [[nodiscard]] cluster::time_point now() const { return self_->clock().now(); }

  /// The rates of use fade all the time, and a report of each change would make the next view.
  void report_demand(const cluster::cluster_view& view) {
    std::vector<cluster::endpoint_use> use = router_.use(now());
    const auto demand = &cluster::endpoint_use::demand;
    if (now() >= next_use_ || !std::ranges::equal(use, view.own().use, {}, demand, demand)) {
      next_use_ = now() + shard_report_interval;
      membership_.send(report_use{std::move(use)});
    }
  }

  void share_quarantine() {
    next_share_ = now() + share_interval;
    if (auto inputs = quarantine_.own_inputs(now()); !inputs.empty() && relay_.get()) {
      self_->send(relay_.get(), quarantine_news{std::move(inputs)});
    }
  }

  void perform(const cluster::route_effects& effects) {
    for (const cluster::route_effect& effect : effects) {
      std::visit([this](const auto& details) { carry_out(details); }, effect);
    }
    alarm_.set(self_, router_.next_deadline());
    if (!is_reporting_lines_ && router_.has_waiting()) {
      handle(lines_due{});
    }
  }

  void carry_out(const cluster::place_attempt& effect) {
    held_attempt& attempt = attempts_.at(effect.attempt);
    prepare_sequences(effect, attempt.work.sequences);
    journal_.send(dispatch_decided{effect.attempt, effect.decision});
    self_->send(relay_.get(),
                carry_attempt{effect.target, std::move(attempt.work), self_type(self_)});
    for (const std::uint32_t sequence : attempt.cancelled_early) {
      self_->send(relay_.get(), cancel_dispatch{effect.attempt, sequence});
    }
  }

  void carry_out(const cluster::fail_attempt& effect) {
    self_->send(attempts_.at(effect.attempt).client,
                dispatch_failed{effect.attempt, effect.reason, effect.detail, effect.retry_after});
    if (effect.decision) {
      journal_.send(dispatch_decided{effect.attempt, *effect.decision});
    }
    attempts_.erase(effect.attempt);
  }

  void carry_out(const cluster::suggest_move& effect) {
    self_->send(attempts_.at(effect.attempt).client,
                dispatch_should_move{effect.attempt, effect.from});
  }

  void carry_out(const cluster::event& event) const { recorder_.send(record_event{event}); }

  self_type::pointer self_;
  /// While it is null the router has no targets, and so places nothing.
  watched_address<attempt_carrier> relay_;
  address<event_sink> recorder_;
  address<shard_load_sink> sharder_;
  address<decision_sink> journal_;
  address<accepts<report_use>> membership_;
  cluster::router router_;
  std::string salt_ = fmt::format("{:x}{:x}", std::random_device()(), std::random_device()());
  cluster::quarantine quarantine_;
  std::map<cluster::attempt_id, held_attempt> attempts_;
  std::set<caf::actor_addr> clients_;
  alarm_clock<queue_deadline> alarm_;
  cluster::time_point next_share_ = cluster::time_point::min();
  cluster::time_point next_report_ = cluster::time_point::min();
  cluster::time_point next_use_ = cluster::time_point::min();
  bool is_reporting_lines_ = false;
};

} // namespace

router_shard_actor spawn_router_shard(caf::actor_system& system, router_shard_settings settings) {
  return spawn_actor<self_type, router_shard>(system, std::move(settings));
}

} // namespace troupe::actors
