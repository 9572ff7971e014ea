#include "actors/gpu_watcher/gpu_watcher.hpp"

#include "actors/framework/spawn.hpp"

namespace troupe::actors {

struct gpus_due {};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::gpus_due)

namespace troupe::actors {
namespace {

using whole_gpu_watcher = gpu_watcher_actor::extend_with<accepts<gpus_due>>;

constexpr std::chrono::seconds reading_interval{1};

class gpu_watcher {
public:
  gpu_watcher(whole_gpu_watcher::pointer self, gpu_watcher_settings settings)
      : self_(self), settings_(std::move(settings)) {
    self_->send(self_, gpus_due{});
  }

  void handle(gpus_due /*tick*/) {
    read();
    self_->delayed_send(self_, reading_interval, gpus_due{});
  }

  void handle(const gpu_faulted& news) {
    settings_.judge->note_fault(news.uuid, news.error, self_->clock().now());
    read();
  }

private:
  void read() {
    for (cluster::event& event :
         settings_.judge->follow(settings_.read().devices, self_->clock().now())) {
      settings_.recorder.send(record_event{std::move(event)});
    }
    settings_.membership.send(report_gpus{settings_.judge->gpus()});
  }

  whole_gpu_watcher::pointer self_;
  gpu_watcher_settings settings_;
};

} // namespace

gpu_watcher_actor spawn_gpu_watcher(caf::actor_system& system, gpu_watcher_settings settings) {
  return spawn_actor<whole_gpu_watcher, gpu_watcher, caf::detached>(system, std::move(settings));
}

} // namespace troupe::actors
