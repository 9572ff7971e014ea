#include "actors/store_keeper/etcd_keeper.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "actors/framework/spawn.hpp"
#include "cluster/replicas/restart_backoff.hpp"
#include "transport/store/etcd_server.hpp"

namespace troupe::actors {
namespace {

constexpr std::chrono::milliseconds etcd_probe_interval{250};
/// The quorum may be waiting for this member.
constexpr std::chrono::seconds max_etcd_pause{5};

class etcd_keeper {
public:
  etcd_keeper(etcd_keeper_actor::pointer self, etcd_keeper_settings settings)
      : self_(self),
        settings_(std::move(settings)),
        view_{.path = settings_.path + "/etcd", .is_running = false} {
    self_->send(self_, etcd_due{});
  }
  etcd_keeper(const etcd_keeper&) = delete;
  etcd_keeper& operator=(const etcd_keeper&) = delete;

  ~etcd_keeper() { settings_.tree->remove(view_.path); }

  void handle(etcd_due /*tick*/) {
    const cluster::duration pause = server_ ? watch() : start();
    view_.is_running = server_ && server_->has_answered();
    settings_.tree->set(view_, {});
    self_->scheduled_send(self_, now() + std::min<cluster::duration>(pause, max_etcd_pause),
                          etcd_due{});
  }

private:
  [[nodiscard]] cluster::time_point now() const { return self_->clock().now(); }

  cluster::duration start() {
    try {
      server_.emplace(settings_.site);
    } catch (const std::exception& error) {
      note_failure(fmt::format("cannot start: {}", error.what()));
      return backoff_.after_failed_start();
    }
    view_.restarts += started_ ? 1 : 0;
    started_ = now();
    return etcd_probe_interval;
  }

  cluster::duration watch() {
    const std::optional<std::string> end = server_->check();
    if (!end) {
      return etcd_probe_interval;
    }
    const bool has_served = server_->has_answered();
    server_.reset();
    const cluster::duration pause =
        has_served ? backoff_.after_crash(now() - *started_) : backoff_.after_failed_start();
    note_failure(*end, has_served && backoff_.recent_crashes() == 1);
    return pause;
  }

  /// A failure that only repeats the one before makes no event.
  void note_failure(const std::string& words, bool is_news = false) {
    if (std::exchange(view_.last_error, "it " + words) != "it " + words || is_news) {
      const std::string& node = settings_.site.self.name;
      settings_.recorder.send(
          record_event{{"etcd_failed", node, fmt::format("the etcd of node {} {}", node, words)}});
    }
  }

  etcd_keeper_actor::pointer self_;
  etcd_keeper_settings settings_;
  cluster::actor_view view_;
  std::optional<transport::store::etcd_server> server_;
  std::optional<cluster::time_point> started_;
  cluster::restart_backoff backoff_;
};

} // namespace

etcd_keeper_actor spawn_etcd_keeper(caf::actor_system& system, etcd_keeper_settings settings) {
  return spawn_actor<etcd_keeper_actor, etcd_keeper, caf::detached>(system, std::move(settings));
}

} // namespace troupe::actors
