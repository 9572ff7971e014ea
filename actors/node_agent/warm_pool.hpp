#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <vector>

#include "actors/node_agent/worker_launcher.hpp"
#include "cluster/replicas/restart_backoff.hpp"
#include "cluster/types/cluster_view.hpp"

namespace troupe::actors {

/// Keeps a worker started for each replica that the node is likely to get next. It has its grant,
/// its confinement and its libraries, and has loaded no model.
class warm_pool {
public:
  explicit warm_pool(worker_launcher launch) : launch_(std::move(launch)) {}

  void follow(const cluster::cluster_view& view, cluster::time_point now);

  /// The spare that was started for this very replica, or else a new process.
  [[nodiscard]] std::unique_ptr<launched_worker> launch(const launch_request& request);

  [[nodiscard]] std::vector<cluster::spare_view> views() const;

private:
  struct spare {
    cluster::assignment order;
    /// Null until its model is here, and after its end.
    std::unique_ptr<launched_worker> process;
    std::shared_ptr<std::atomic<bool>> has_ended;
    cluster::restart_backoff backoff;
    cluster::time_point next_start = cluster::time_point::min();
  };

  void retire_unwanted(const cluster::node_order& order);
  void start(spare& waiting, const cluster::cluster_view& view, cluster::time_point now) const;

  worker_launcher launch_;
  std::map<cluster::replica_id, spare> spares_;
  /// No longer wanted, and yet to be ended.
  std::vector<spare> retired_;
};

} // namespace troupe::actors
