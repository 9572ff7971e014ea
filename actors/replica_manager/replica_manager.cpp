#include "actors/replica_manager/replica_manager.hpp"

#include <spdlog/spdlog.h>

#include "actors/framework/spawn.hpp"
#include "cluster/replicas/replica_set.hpp"

namespace troupe::actors {

struct restart_due {};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::restart_due)

namespace troupe::actors {
namespace {

using self_type = replica_manager_actor::extend_with<accepts<restart_due>>;

class replica_manager {
public:
  replica_manager(self_type::pointer self, replica_manager_settings settings)
      : self_(self), settings_(std::move(settings)), replicas_(settings_.plan, settings_.node) {
    handle(restart_due{});
  }

  void handle(restart_due /*tick*/) { perform(replicas_.tick(self_->clock().now())); }

  void handle(const replica_report& report) {
    links_[report.replica] = report.link;
    perform(replicas_.apply(report.replica, report.event, self_->clock().now()));
  }

private:
  void perform(const cluster::replica_effects& effects) {
    self_->send(settings_.ingress,
                replicas_changed{settings_.plan.endpoint.name, replicas_.views()});
    for (const cluster::replica_effect& effect : effects) {
      std::visit([this](const auto& details) { carry_out(details); }, effect);
    }
  }

  void carry_out(const cluster::launch_worker& effect) {
    self_->send(settings_.agent, start_worker{effect.replica, effect.spec, self_type(self_)});
  }

  void carry_out(const cluster::admit_traffic& effect) {
    self_->send(settings_.router, open_route{effect.replica, links_.at(effect.replica)});
    if (has_settled_) {
      spdlog::info("replica {} is ready", to_string(effect.replica));
    }
  }

  void carry_out(const cluster::withhold_traffic& effect) {
    self_->send(settings_.router, close_route{effect.replica});
  }

  void carry_out(const cluster::await_restart& effect) {
    self_->scheduled_send(self_, effect.when, restart_due{});
    if (has_settled_) {
      const std::chrono::duration<double> pause = effect.when - self_->clock().now();
      spdlog::warn("replica {} restarts in {:.1f} s: {}", to_string(effect.replica),
                   std::max(0.0, pause.count()), effect.error);
    }
  }

  void carry_out(const cluster::start_settled& effect) {
    has_settled_ = true;
    self_->send(settings_.parent,
                replicas_settled{settings_.plan.endpoint.name, replicas_.views(), effect.error});
  }

  self_type::pointer self_;
  replica_manager_settings settings_;
  cluster::replica_set replicas_;
  std::map<cluster::replica_id, worker_link_actor> links_;
  /// Until then the parent reports the outcome, so that a failed start is said once.
  bool has_settled_ = false;
};

} // namespace

replica_manager_actor spawn_replica_manager(caf::actor_system& system,
                                            replica_manager_settings settings) {
  return spawn_actor<self_type, replica_manager>(system, std::move(settings));
}

} // namespace troupe::actors
