#include "actors/node_supervisor/node_supervisor.hpp"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "actors/framework/spawn.hpp"
#include "cluster/membership/seed_state.hpp"

namespace troupe::actors {

struct drain_deadline {};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::drain_deadline)

namespace troupe::actors {
namespace {

using whole_node =
    node_supervisor_actor::extend_with<ingress_parent, view_watcher, accepts<drain_deadline>>;

constexpr std::chrono::minutes drain_timeout{10};
/// Programs such as `timeout` signal a process and then its group, and mean it once.
constexpr std::chrono::seconds same_signal_window{1};

/// Why the endpoint, or its media pool, has no replica that has got ready. Absent if each has.
std::optional<std::string> failure_to_start(const cluster::cluster_view& view) {
  const std::vector<cluster::replica_view> replicas = view.replicas();
  for (const cluster::replica_view& replica : replicas) {
    const auto has_loaded = [&](const cluster::replica_view& each) {
      return each.id.endpoint == replica.id.endpoint && each.facts;
    };
    if (replica.last_error && std::ranges::none_of(replicas, has_loaded)) {
      return replica.last_error;
    }
  }
  return std::nullopt;
}

/// A node stops in steps: it tells its peers and resigns, finishes its own clients' requests, and
/// then lets its workers finish those of other ingresses.
class node_supervisor {
public:
  node_supervisor(whole_node::pointer self, node_supervisor_settings settings)
      : self_(self),
        settings_(std::move(settings)),
        tree_(declare_node_tree(settings_.setup, settings_.surroundings,
                                address<whole_node>(whole_node(self)))) {
    tree_.root.tree->set({tree_.root.path, std::string(to_string(tree_.root.spec.strategy))}, {});
    root_ = spawn_supervisor(self_->system(), tree_.root);
    self_->monitor(root_);
  }
  node_supervisor(const node_supervisor&) = delete;
  node_supervisor& operator=(const node_supervisor&) = delete;

  ~node_supervisor() { stop_actor(root_); }

  void handle(const view_changed& news) {
    const cluster::cluster_view& view = *news.view;
    if (view.leader && view.order && !std::exchange(has_compared_file_, true)) {
      compare_file_with(view.desired());
      if (!settings_.setup.http_listener && settings_.setup.on_ready) {
        settings_.setup.on_ready(view);
      }
    }
    if (view.own().is_stopping && (has_ingress_drained_ || !settings_.setup.http_listener)) {
      tree_.replica_manager.send(close_replicas{});
      if (view.own().runs_nothing()) {
        stop(std::nullopt);
      }
    }
  }

  void handle(const ingress_ready& notice) {
    if (std::exchange(has_been_ready_, true)) {
      return;
    }
    if (const auto error = failure_to_start(*notice.view); error && is_standalone()) {
      stop(error);
    } else if (settings_.setup.on_ready) {
      settings_.setup.on_ready(*notice.view);
    }
  }

  void handle(const endpoint_refused& notice) {
    if (is_standalone() && !has_been_ready_) {
      stop(notice.error);
    } else {
      tree_.root.recorder.send(record_event{
          {"endpoint_refused", notice.endpoint,
           fmt::format("cannot serve endpoint {}: {}", notice.endpoint, notice.error)}});
    }
  }

  void handle(stop_node /*order*/) {
    if (stopping_since_) {
      if (self_->clock().now() - *stopping_since_ >= same_signal_window) {
        stop("stopped by a second signal, with requests unfinished");
      }
      return;
    }
    stopping_since_ = self_->clock().now();
    spdlog::warn("stopping once running requests have finished; signal again to stop at once");
    self_->send(root_, dismiss_child{control_branch});
    tree_.membership.send(report_stopping{});
    self_->delayed_send(self_, drain_timeout, drain_deadline{});
  }

  void handle(ingress_drained /*notice*/) {
    has_ingress_drained_ = true;
    // For a view, which takes the next step.
    tree_.membership.send(report_stopping{});
  }

  void handle(drain_deadline /*tick*/) {
    stop(fmt::format("stopped with requests unfinished after {} minutes", drain_timeout.count()));
  }

  void handle_down(const caf::down_msg& down) {
    stop("the node cannot heal itself: " + describe_end(self_->system(), down.reason));
  }

private:
  [[nodiscard]] bool is_standalone() const { return !settings_.setup.state_dir; }

  void compare_file_with(const cluster::desired_state& stored) const {
    const std::vector<std::string> different =
        cluster::disagreements(cluster::seed_state(settings_.setup.cluster), stored);
    if (!different.empty()) {
      spdlog::warn(
          "the config file disagrees with the store on {}; the store holds, and `apply` in "
          "`troupe shell` changes it",
          fmt::join(different, ", "));
    }
  }

  void stop(const std::optional<std::string>& error) {
    settings_.on_stop(error);
    self_->quit();
  }

  whole_node::pointer self_;
  node_supervisor_settings settings_;
  node_tree tree_;
  supervisor_actor root_;
  bool has_compared_file_ = false;
  bool has_been_ready_ = false;
  std::optional<cluster::time_point> stopping_since_;
  bool has_ingress_drained_ = false;
};

} // namespace

node_supervisor_actor spawn_node_supervisor(caf::actor_system& system,
                                            node_supervisor_settings settings) {
  return spawn_actor<whole_node, node_supervisor>(system, std::move(settings));
}

} // namespace troupe::actors
