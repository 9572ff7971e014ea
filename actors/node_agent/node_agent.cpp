#include "actors/node_agent/node_agent.hpp"

#include <system_error>

#include <fmt/core.h>

#include "actors/framework/spawn.hpp"
#include "actors/health_watcher/health_watcher.hpp"
#include "actors/node_agent/replica_records.hpp"
#include "actors/node_agent/warm_pool.hpp"
#include "actors/supervisor/supervisor.hpp"
#include "actors/worker_link/worker_link.hpp"
#include "cluster/health/slow_judge.hpp"
#include "cluster/health/suspicion_cap.hpp"
#include "cluster/replicas/restart_backoff.hpp"
#include "cluster/replicas/worker_fate.hpp"

namespace troupe::actors {

struct process_exited {
  cluster::replica_id replica;
  transport::process_end end;
};

struct watcher_due {
  cluster::replica_id replica;
};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::process_exited)
TROUPE_LOCAL_MESSAGE(troupe::actors::watcher_due)

namespace troupe::actors {
namespace {

using cluster::end_cause;

using whole_agent = node_agent_actor::extend_with<
    accepts<worker_report, worker_stuck, process_exited, watcher_due>>;

constexpr std::chrono::minutes stop_limit{10};

/// Short, since the streams that are left then go on faster at a sibling.
constexpr std::chrono::seconds slow_drain_limit{10};

/// A worker's process and its link go together: the end of either ends the other. Its watcher can
/// be replaced by itself.
class node_agent {
public:
  node_agent(whole_agent::pointer self, node_agent_settings settings)
      : self_(self), settings_(std::move(settings)), pool_(settings_.launch) {}
  node_agent(const node_agent&) = delete;
  node_agent& operator=(const node_agent&) = delete;

  ~node_agent() {
    for (const auto& [replica, child] : workers_) {
      dismantle(child);
      settings_.tree->remove(path_of(replica));
    }
  }

  void handle(const start_worker& order) {
    if (workers_.contains(order.replica)) {
      return;
    }
    const bool has_run_before = records_.find(order.replica) != nullptr;
    worker& child = workers_[order.replica];
    child.replica = order.replica;
    child.is_rank = !order.spec.ranks.empty();
    child.gpus = order.spec.grant.gpus;
    child.record = &records_.open(order.replica);
    child.record->link.restarts += has_run_before ? 1 : 0;
    child.link = spawn_worker_link(
        self_->system(), {order.replica, order.spec, handle_of_self(), settings_.courier});
    try {
      launch(child, order);
    } catch (const std::system_error& error) {
      stop_actor(child.link);
      forget(child, {error.what()});
      return;
    }
    self_->monitor(child.link);
    settings_.tree->set({.path = path_of(child.replica), .strategy = "rest-for-one"},
                        caf::actor_cast<caf::actor>(child.link));
    show(child, child.record->link, "worker_link", caf::actor_cast<caf::actor>(child.link));
    start_watcher(child);
    announce(child);
    tell_manager(child, cluster::worker_started{child.process->pid()});
  }

  void handle(const stop_worker& order) {
    if (const worker* child = find_serving(order.replica)) {
      tell_manager(*child, cluster::worker_leaving{child->fate.is_suspect()});
      self_->send(child->link, drain_link{stop_limit});
    }
  }

  void handle(const read_worker_log& query) const {
    const replica_record* record = records_.find(query.replica);
    query.answer(record != nullptr ? std::optional(record->log->text()) : std::nullopt);
  }

  void handle(const view_changed& news) {
    node_ = news.view->self;
    pool_.follow(*news.view, now());
    if (const cluster::node_view* own = news.view->find_node(node_);
        own != nullptr && own->status.spares != pool_.views()) {
      settings_.membership.send(report_spares{pool_.views()});
    }
    for (const auto& [replica, child] : workers_) {
      if (!child.has_link_ended) {
        announce(child);
      }
    }
    std::vector<cluster::replica_view> replicas = news.view->replicas();
    const auto verdicts = slow_judge_.examine(replicas, node_, now());
    cap_.follow(std::move(replicas));
    for (const cluster::slow_verdict& verdict : verdicts) {
      act_on(verdict);
    }
  }

  void handle(worker_report message) {
    worker* child = find_sender(message.replica);
    if (child == nullptr) {
      return;
    }
    if (auto* verdict = std::get_if<cluster::worker_ended>(&message.event)) {
      condemn(*child, std::move(*verdict));
      return;
    }
    if (std::holds_alternative<cluster::worker_loaded>(message.event)) {
      child->has_arrived = !child->replica.is_follower();
      announce(*child);
    }
    tell_manager(*child, std::move(message.event));
  }

  void handle(const worker_stuck& finding) {
    worker* child = find_sender(finding.replica);
    if (child == nullptr) {
      return;
    }
    const cluster::hang_verdict& verdict = finding.verdict;
    if (const auto why_not = cap_.try_kill(identity_of(*child), verdict.standing)) {
      if (verdict.standing == cluster::duration::zero()) {
        record(*child, "verdict_held", fmt::format("is not killed yet, as {}", *why_not),
               verdict.reason);
      }
      return;
    }
    record(*child, verdict.cause == end_cause::frozen ? "replica_frozen" : "replica_hung",
           "is killed", verdict.reason);
    condemn(*child, {.error = verdict.reason, .cause = verdict.cause});
  }

  void handle(const process_exited& notice) {
    worker& child = workers_.at(notice.replica);
    const std::optional<std::string> overrun = child.process->overrun();
    if (child.fate.follow(
            {.how = notice.end.how, .is_own_doing = notice.end.is_own_doing, .overrun = overrun})) {
      take_down(child);
    }
    if (overrun) {
      record(child, "replica_out_of_memory", "is killed", *overrun);
    }
    const cluster::worker_ended& why = child.fate.verdict();
    child.record->log->append(
        fmt::format("[worker {} ended: {}]\n", child.process->pid(), why.error));
    forget(child, why);
  }

  void handle(const watcher_due& tick) {
    if (worker* child = find_serving(tick.replica); child != nullptr && !child->watcher) {
      ++child->record->watcher.restarts;
      start_watcher(*child);
    }
  }

  void handle_down(const caf::down_msg& down) {
    for (auto& [replica, child] : workers_) {
      if (child.fate.is_settled()) {
        continue;
      }
      if (child.link.address() == down.source) {
        lose_link(child, down.reason);
      } else if (child.watcher.address() == down.source) {
        lose_watcher(child, down.reason);
      }
    }
  }

private:
  struct worker {
    cluster::replica_id replica;
    replica_record* record = nullptr;
    std::shared_ptr<launched_worker> process;
    local_worker_link link;
    /// Null while it waits to be restarted.
    health_watcher_actor watcher;
    cluster::time_point watched_since;
    cluster::restart_backoff watcher_backoff;
    /// Of a replica that has several.
    bool is_rank = false;
    std::vector<engine::gpu_grant> gpus;
    bool has_arrived = false;
    bool has_link_ended = false;
    cluster::worker_fate fate;
  };

  [[nodiscard]] cluster::time_point now() const { return self_->clock().now(); }
  [[nodiscard]] whole_agent handle_of_self() const { return whole_agent(self_); }

  [[nodiscard]] std::string path_of(const cluster::replica_id& replica) const {
    return settings_.path + "/" + to_string(replica);
  }

  [[nodiscard]] cluster::replica_view identity_of(const worker& child) const {
    return {.id = child.replica, .node = node_, .pid = child.process->pid()};
  }

  /// Null if the replica has no worker, or one whose end is settled.
  worker* find_serving(const cluster::replica_id& replica) {
    const auto found = workers_.find(replica);
    return found == workers_.end() || found->second.fate.is_settled() ? nullptr : &found->second;
  }

  /// Likewise, and null if the message is from the actors of an earlier worker.
  worker* find_sender(const cluster::replica_id& replica) {
    worker* child = find_serving(replica);
    const caf::strong_actor_ptr& sender = self_->current_sender();
    const bool is_its_own =
        child != nullptr && (child->link.address() == sender || child->watcher.address() == sender);
    return is_its_own ? child : nullptr;
  }

  void launch(worker& child, const start_worker& order) {
    child.process = pool_.launch(
        {.replica = order.replica,
         .env = order.env,
         .link = child.link,
         .on_output = [log = child.record->log](std::string_view text) { log->append(text); },
         .on_exit =
             [agent = handle_of_self(), replica = order.replica](transport::process_end end) {
               caf::anon_send(agent, process_exited{replica, std::move(end)});
             },
         .spec = order.spec});
    const std::string terms = child.process->terms();
    child.record->log->append(fmt::format("[worker {} started{}{}]\n", child.process->pid(),
                                          terms.empty() ? "" : " ", terms));
  }

  /// Ranks need the courier to meet, before they load.
  void announce(const worker& child) const {
    if (child.has_arrived || child.is_rank) {
      settings_.courier.send(worker_arrived{child.replica, child.link});
    }
    if (child.has_arrived) {
      settings_.registry.send(worker_arrived{child.replica, child.link});
    }
  }

  void start_watcher(worker& child) {
    child.watcher = spawn_health_watcher(
        self_->system(), {child.replica, child.process, child.link, handle_of_self()});
    child.watched_since = now();
    self_->monitor(child.watcher);
    show_watcher(child);
  }

  void lose_watcher(worker& child, const caf::error& reason) {
    note_failure(child.record->watcher, reason);
    child.watcher = nullptr;
    show_watcher(child);
    const cluster::duration pause = child.watcher_backoff.after_crash(now() - child.watched_since);
    self_->scheduled_send(self_, now() + pause, watcher_due{child.replica});
  }

  void lose_link(worker& child, const caf::error& reason) {
    child.has_link_ended = true;
    if (reason && reason != caf::exit_reason::normal) {
      note_failure(child.record->link, reason);
      condemn(child, {"the link to its worker failed: " + *child.record->link.last_error});
    } else {
      // The worker has closed its socket, and its exit will say why.
      child.process->kill();
    }
  }

  void act_on(const cluster::slow_verdict& verdict) {
    worker* child = find_serving(verdict.replica);
    if (child == nullptr || child->fate.is_suspect()) {
      return;
    }
    if (verdict.is_chronic) {
      record(*child, "replica_still_slow", "is left running, as a restart has not helped",
             verdict.reason);
    } else if (!cap_.try_drain(identity_of(*child))) {
      slow_judge_.drained(child->replica);
      child->fate.suspect(verdict.reason);
      record(*child, "replica_slow", "is drained", verdict.reason);
      tell_manager(*child, cluster::worker_leaving{.is_suspect = true});
      self_->send(child->link, drain_link{slow_drain_limit});
    }
  }

  void condemn(worker& child, cluster::worker_ended why) {
    if (child.fate.condemn(std::move(why))) {
      take_down(child);
    }
  }

  /// Streams move on at once, since a process that is stuck in a driver may take long to die.
  void take_down(worker& child) {
    const cluster::worker_ended& why = child.fate.verdict();
    child.has_link_ended = true;
    dismantle(child);
    if (child.has_arrived) {
      settings_.registry.send(worker_departed{child.replica, child.link, why.cause, why.error});
    }
    if (why.is_device_fault && settings_.gpus && !child.gpus.empty()) {
      settings_.gpus->send(gpu_faulted{child.gpus.front().uuid, why.error});
    }
  }

  static void dismantle(const worker& child) {
    stop_actor(child.link);
    if (child.watcher) {
      stop_actor(child.watcher);
    }
    child.process->kill();
  }

  void forget(const worker& child, cluster::worker_ended why) {
    const cluster::replica_id replica = child.replica;
    settings_.tree->remove(path_of(replica));
    records_.close(replica);
    workers_.erase(replica);
    settings_.manager.send(replica_report{replica, std::move(why)});
  }

  void show_watcher(const worker& child) {
    show(child, child.record->watcher, "health_watcher",
         caf::actor_cast<caf::actor>(child.watcher));
  }

  void show(const worker& child, cluster::actor_view& view, std::string_view name,
            const caf::actor& actor) {
    view.path = fmt::format("{}/{}", path_of(child.replica), name);
    view.is_running = static_cast<bool>(actor);
    settings_.tree->set(view, actor);
  }

  void note_failure(cluster::actor_view& view, const caf::error& reason) {
    view.last_error = describe_end(self_->system(), reason);
    settings_.recorder.send(
        record_event{{"actor_failed", view.path,
                      fmt::format("actor {} failed: {}", view.path, *view.last_error)}});
  }

  void record(const worker& child, std::string kind, std::string_view action,
              std::string_view reason) const {
    const std::string id = to_string(child.replica);
    settings_.recorder.send(
        record_event{{std::move(kind), id, fmt::format("replica {} {}: {}", id, action, reason)}});
  }

  void tell_manager(const worker& child, cluster::replica_event event) const {
    settings_.manager.send(replica_report{child.replica, std::move(event)});
  }

  whole_agent::pointer self_;
  node_agent_settings settings_;
  warm_pool pool_;
  /// This node's name, from the view.
  std::string node_;
  replica_records records_;
  std::map<cluster::replica_id, worker> workers_;
  cluster::slow_judge slow_judge_;
  cluster::suspicion_cap cap_;
};

} // namespace

node_agent_actor spawn_node_agent(caf::actor_system& system, node_agent_settings settings) {
  return spawn_actor<whole_agent, node_agent>(system, std::move(settings));
}

} // namespace troupe::actors
