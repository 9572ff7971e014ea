#include "actors/node_supervisor/node_supervisor.hpp"

#include <ranges>
#include <set>

#include <spdlog/spdlog.h>

#include "actors/framework/spawn.hpp"
#include "actors/ingress/ingress.hpp"
#include "actors/node_agent/node_agent.hpp"
#include "actors/replica_manager/replica_manager.hpp"
#include "actors/router_shard/router_shard.hpp"

namespace troupe::actors {

struct drain_deadline {};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::drain_deadline)

namespace troupe::actors {
namespace {

using self_type =
    node_supervisor_actor::extend_with<ingress_parent, accepts<replicas_settled, drain_deadline>>;

constexpr std::chrono::minutes drain_timeout{10};

class node_supervisor {
public:
  node_supervisor(self_type::pointer self, node_supervisor_settings settings)
      : self_(self), settings_(std::move(settings)) {
    try {
      start_children();
    } catch (const std::exception& error) {
      stop(error.what());
    }
  }
  node_supervisor(const node_supervisor&) = delete;
  node_supervisor& operator=(const node_supervisor&) = delete;

  ~node_supervisor() {
    for (const child& each : std::views::reverse(children_)) {
      stop_actor(each.actor);
    }
  }

  void handle(const endpoint_opened& notice) {
    unopened_.erase(notice.endpoint);
    declare_ready_if_so();
  }

  void handle(const endpoint_refused& notice) { stop(notice.error); }

  void handle(const replicas_settled& notice) {
    if (notice.error) {
      stop(notice.error);
      return;
    }
    unsettled_.erase(notice.endpoint);
    replicas_.insert(replicas_.end(), notice.replicas.begin(), notice.replicas.end());
    declare_ready_if_so();
  }

  void handle(stop_node /*order*/) {
    if (std::exchange(is_draining_, true)) {
      stop("stopped by a second signal, with requests unfinished");
      return;
    }
    spdlog::info("stopping once running requests have finished; signal again to stop at once");
    self_->send(ingress_, drain_ingress{});
    self_->delayed_send(self_, drain_timeout, drain_deadline{});
  }

  void handle(ingress_drained /*notice*/) { stop(std::nullopt); }

  void handle(drain_deadline /*tick*/) {
    stop(fmt::format("stopped with requests unfinished after {} minutes", drain_timeout.count()));
  }

  void handle_down(const caf::down_msg& down) {
    for (const child& each : children_) {
      if (each.actor.address() == down.source) {
        stop(fmt::format("the {} failed: {}", each.name, self_->system().render(down.reason)));
      }
    }
  }

private:
  struct child {
    std::string name;
    caf::actor actor;
  };

  void start_children() {
    const self_type parent(self_);
    const node_settings& node = settings_.node;
    caf::actor_system& system = self_->system();
    const auto agent = adopt("node agent", spawn_node_agent(system, node.worker_command));
    const auto router = adopt("router shard", spawn_router_shard(system, {}));
    ingress_ = adopt("ingress", spawn_ingress(system, {.listener = node.listener,
                                                       .api_key = node.api_key,
                                                       .admin_token = node.admin_token,
                                                       .router = router,
                                                       .parent = parent}));
    for (const cluster::endpoint_plan& plan : node.endpoints) {
      unopened_.insert(plan.endpoint.name);
      unsettled_.insert(plan.endpoint.name);
      self_->send(ingress_, open_endpoint{plan.endpoint});
      adopt("replica manager of " + plan.endpoint.name,
            spawn_replica_manager(system, {.plan = plan,
                                           .node = node.name,
                                           .agent = agent,
                                           .router = router,
                                           .ingress = ingress_,
                                           .parent = parent}));
    }
    declare_ready_if_so();
  }

  template <class Handle>
  Handle adopt(std::string name, Handle actor) {
    self_->monitor(actor);
    children_.push_back({std::move(name), caf::actor_cast<caf::actor>(actor)});
    return actor;
  }

  void declare_ready_if_so() {
    if (unopened_.empty() && unsettled_.empty() && !is_draining_) {
      // Whoever is told may connect at once, so the ingress has to know first.
      self_->request(ingress_, caf::infinite, declare_ready{}).then([this] {
        settings_.node.on_ready(replicas_);
      });
    }
  }

  void stop(const std::optional<std::string>& error) {
    settings_.on_stop(error);
    self_->quit();
  }

  self_type::pointer self_;
  node_supervisor_settings settings_;
  std::vector<child> children_;
  ingress_actor ingress_;
  std::set<std::string> unopened_;
  std::set<std::string> unsettled_;
  std::vector<cluster::replica_view> replicas_;
  bool is_draining_ = false;
};

} // namespace

node_supervisor_actor spawn_node_supervisor(caf::actor_system& system,
                                            node_supervisor_settings settings) {
  return spawn_actor<self_type, node_supervisor>(system, std::move(settings));
}

} // namespace troupe::actors
