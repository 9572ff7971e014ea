#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>

#include "actors/framework/work_queue.hpp"
#include "cluster/membership/roster.hpp"

namespace troupe::actors {

/// What outlives a node's membership actor. The last order also outlives the process, on disk, so
/// that a node refuses stale orders and can serve again before it finds a leader.
class node_memory {
public:
  /// Without a file, nothing is kept on disk. One that cannot be read costs a warning.
  explicit node_memory(std::optional<std::filesystem::path> file);

  [[nodiscard]] std::optional<cluster::node_order> last_order() const;

  /// Returns before the disk is written, so that a slow one delays no heartbeat.
  void remember(const cluster::node_order& order);

  /// For the one membership actor that runs at a time. A successor that started afresh would tell
  /// the whole cluster for a moment that this node's replicas are gone.
  std::optional<cluster::roster> roster;
  std::map<std::string, engine::model_source> sources;

private:
  void write_latest();

  std::optional<std::filesystem::path> file_;
  mutable std::mutex mutex_;
  std::optional<cluster::node_order> order_;
  bool is_write_queued_ = false;
  std::unique_ptr<work_queue> writer_;
};

} // namespace troupe::actors
