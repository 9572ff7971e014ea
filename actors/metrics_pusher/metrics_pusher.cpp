#include "actors/metrics_pusher/metrics_pusher.hpp"

#include <utility>

#include "actors/framework/spawn.hpp"

namespace troupe::actors {
namespace {

class metrics_pusher {
public:
  metrics_pusher(view_watcher::pointer self, metrics_pusher_settings settings)
      : self_(self), settings_(std::move(settings)), pushed_at_(self_->clock().now()) {}
  metrics_pusher(const metrics_pusher&) = delete;
  metrics_pusher& operator=(const metrics_pusher&) = delete;

  ~metrics_pusher() { push(); }

  // A view comes at least once a second.
  void handle(view_changed news) {
    view_ = std::move(news.view);
    if (const auto now = self_->clock().now(); now - pushed_at_ >= settings_.interval) {
      pushed_at_ = now;
      push();
    }
  }

private:
  void push() const {
    settings_.books->post_usage();
    settings_.books->stories().exporter().send_metrics(view_);
  }

  view_watcher::pointer self_;
  metrics_pusher_settings settings_;
  cluster::time_point pushed_at_;
  std::shared_ptr<const cluster::cluster_view> view_;
};

} // namespace

view_watcher spawn_metrics_pusher(caf::actor_system& system, metrics_pusher_settings settings) {
  return spawn_actor<view_watcher, metrics_pusher>(system, std::move(settings));
}

} // namespace troupe::actors
