#include "actors/node_agent/node_agent.hpp"

#include <system_error>

#include "actors/framework/spawn.hpp"
#include "actors/worker_link/worker_link.hpp"

namespace troupe::actors {

struct process_exited {
  cluster::replica_id replica;
  std::string how;
};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::process_exited)

namespace troupe::actors {
namespace {

using self_type = node_agent_actor::extend_with<accepts<worker_report, process_exited>>;

/// A worker's process and its link go together: the end of either ends the other.
class node_agent {
public:
  node_agent(self_type::pointer self, node_agent_settings settings)
      : self_(self), settings_(std::move(settings)) {}
  node_agent(const node_agent&) = delete;
  node_agent& operator=(const node_agent&) = delete;

  ~node_agent() {
    for (const auto& [replica, child] : workers_) {
      child.process->kill();
      stop_actor(child.link);
    }
  }

  void handle(const start_worker& order) {
    if (workers_.contains(order.replica)) {
      return;
    }
    try {
      const worker& child = workers_.emplace(order.replica, launch(order)).first->second;
      report(order.replica, child, cluster::worker_started{child.process->pid()});
    } catch (const std::system_error& error) {
      settings_.manager.send(replica_report{order.replica, cluster::worker_ended{error.what()}});
    }
  }

  void handle(const stop_worker& order) {
    if (const auto found = workers_.find(order.replica); found != workers_.end()) {
      found->second.process->kill();
    }
  }

  static void handle(const read_worker_log& query) { query.answer(std::nullopt); }

  void handle(const view_changed& /*news*/) {}

  void handle(worker_report message) {
    const auto found = workers_.find(message.replica);
    if (found == workers_.end() || found->second.link.address() != self_->current_sender()) {
      return;
    }
    if (auto* verdict = std::get_if<cluster::worker_ended>(&message.event)) {
      found->second.verdict = std::move(*verdict);
    } else {
      report(message.replica, found->second, std::move(message.event));
    }
  }

  void handle(const process_exited& notice) {
    const worker& child = workers_.at(notice.replica);
    stop_actor(child.link);
    report(notice.replica, child,
           child.verdict.value_or(cluster::worker_ended{"its worker " + notice.how}));
    workers_.erase(notice.replica);
  }

  void handle_down(const caf::down_msg& down) {
    for (const auto& [replica, child] : workers_) {
      if (child.link.address() == down.source) {
        child.process->kill();
      }
    }
  }

private:
  struct worker {
    local_worker_link link;
    std::unique_ptr<transport::child_process> process;
    /// Why the link gave up, which says more than the signal that then ends the process.
    std::optional<cluster::worker_ended> verdict;
  };

  worker launch(const start_worker& order) {
    const self_type agent(self_);
    transport::socket_pair sockets = transport::make_socket_pair();
    auto process = std::make_unique<transport::child_process>(
        settings_.worker_command, std::move(sockets.far),
        [agent, replica = order.replica](std::string how) {
          caf::anon_send(agent, process_exited{replica, std::move(how)});
        });
    const local_worker_link link =
        spawn_worker_link(self_->system(), {order.replica, order.spec, agent});
    self_->monitor(link);
    offer_on_socket(link, std::move(sockets.near));
    return {link, std::move(process)};
  }

  void report(const cluster::replica_id& replica, const worker& child,
              cluster::replica_event event) {
    if (std::holds_alternative<cluster::worker_loaded>(event)) {
      settings_.registry.send(worker_arrived{replica, child.link});
    }
    settings_.manager.send(replica_report{replica, std::move(event)});
  }

  self_type::pointer self_;
  node_agent_settings settings_;
  std::map<cluster::replica_id, worker> workers_;
};

} // namespace

node_agent_actor spawn_node_agent(caf::actor_system& system, node_agent_settings settings) {
  return spawn_actor<self_type, node_agent>(system, std::move(settings));
}

} // namespace troupe::actors
