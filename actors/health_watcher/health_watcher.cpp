#include "actors/health_watcher/health_watcher.hpp"

#include "actors/framework/spawn.hpp"
#include "cluster/health/probe_timer.hpp"
#include "cluster/health/speed_meter.hpp"

namespace troupe::actors {
namespace {

class health_watcher {
public:
  health_watcher(health_watcher_actor::pointer self, health_watcher_settings settings)
      : self_(self), settings_(std::move(settings)), judge_(now()), probes_(now()) {
    examine_again();
  }

  void handle(const testimony& answer) {
    const cluster::worker_evidence& evidence = answer.evidence;
    const std::shared_ptr<const launched_worker> process = settings_.process.lock();
    if (!process) {
      return;
    }
    const cluster::process_vitals vitals = process->vitals(
        evidence.is_working ? transport::vitals_depth::threads : transport::vitals_depth::process);
    self_->send(settings_.link, feel_pulse{});
    if (auto verdict = judge_.examine(evidence, vitals, now())) {
      self_->send(settings_.agent, worker_stuck{settings_.replica, std::move(*verdict)});
    }
    if (probes_.is_due(evidence, now())) {
      self_->send(settings_.link, probe_worker{});
    }
    if (const std::optional<double> speed = meter_.measure(evidence)) {
      self_->send(settings_.agent,
                  worker_report{settings_.replica, cluster::worker_health_changed{{speed}}});
    }
    if (const bool has_jobs = answer.jobs.job_seconds > 0;
        std::exchange(had_jobs_, has_jobs) || has_jobs) {
      self_->send(settings_.agent, worker_report{settings_.replica, cluster::worker_work_measured{
                                                                        answer.jobs, vitals}});
    }
    examine_again();
  }

private:
  [[nodiscard]] cluster::time_point now() const { return self_->clock().now(); }

  void examine_again() {
    self_->delayed_send(settings_.link, cluster::examination_interval,
                        examine_worker{health_watcher_actor(self_)});
  }

  health_watcher_actor::pointer self_;
  health_watcher_settings settings_;
  cluster::hang_judge judge_;
  cluster::probe_timer probes_;
  cluster::speed_meter meter_;
  bool had_jobs_ = false;
};

} // namespace

health_watcher_actor spawn_health_watcher(caf::actor_system& system,
                                          health_watcher_settings settings) {
  return spawn_actor<health_watcher_actor, health_watcher>(system, std::move(settings));
}

} // namespace troupe::actors
