#include "actors/replica_manager/replica_manager.hpp"

#include "actors/framework/spawn.hpp"
#include "cluster/replicas/replica_set.hpp"

namespace troupe::actors {

struct restart_due {};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::restart_due)

namespace troupe::actors {
namespace {

using whole_manager = replica_manager_actor::extend_with<accepts<restart_due>>;

class replica_manager {
public:
  replica_manager(whole_manager::pointer self, replica_manager_settings settings)
      : self_(self), settings_(std::move(settings)) {}

  void handle(const view_changed& news) {
    reported_ = {news.view->own().replicas, news.view->own().followers};
    perform(replicas_.follow(*news.view, now()));
  }

  void handle(const replica_report& report) {
    perform(replicas_.apply(report.replica, report.event, now()));
  }

  void handle(const restart_replica& order) { perform(replicas_.restart(order.replica, now())); }

  void handle(close_replicas /*order*/) { perform(replicas_.close()); }

  void handle(restart_due /*tick*/) { perform(replicas_.tick(now())); }

private:
  [[nodiscard]] cluster::time_point now() const { return self_->clock().now(); }

  void perform(cluster::replica_effects effects) {
    report_replicas report;
    for (cluster::replica_view& view : replicas_.views()) {
      (view.id.is_follower() ? report.followers : report.replicas).push_back(std::move(view));
    }
    if (report != reported_) {
      reported_ = report;
      settings_.membership.send(std::move(report));
    }
    for (cluster::replica_effect& effect : effects) {
      std::visit([this](auto& details) { carry_out(std::move(details)); }, effect);
    }
  }

  void carry_out(cluster::launch_worker effect) const {
    settings_.agent.send(
        start_worker{std::move(effect.replica), std::move(effect.spec), std::move(effect.env)});
  }

  void carry_out(cluster::dismiss_worker effect) const {
    settings_.agent.send(stop_worker{std::move(effect.replica)});
  }

  void carry_out(cluster::await_restart effect) {
    self_->scheduled_send(self_, effect.when, restart_due{});
  }

  void carry_out(cluster::event event) const {
    settings_.recorder.send(record_event{std::move(event)});
  }

  whole_manager::pointer self_;
  replica_manager_settings settings_;
  cluster::replica_set replicas_;
  /// What membership is last known to hold.
  report_replicas reported_;
};

} // namespace

replica_manager_actor spawn_replica_manager(caf::actor_system& system,
                                            replica_manager_settings settings) {
  return spawn_actor<whole_manager, replica_manager>(system, std::move(settings));
}

} // namespace troupe::actors
