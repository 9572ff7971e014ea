#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "actors/framework/caf.hpp"
#include "cluster/types/node_status.hpp"

namespace troupe::actors {

/// A node's live supervision tree, which each parent keeps true for its own children. Any thread
/// may call it.
class actor_tree {
public:
  /// `actor` is null while it waits to be restarted.
  void set(cluster::actor_view view, const caf::actor& actor);
  /// With all below it.
  void remove(std::string_view path);

  /// Parents before their children.
  [[nodiscard]] std::vector<cluster::actor_view> views() const;

  /// Ends an actor as a fault would, and leaves the rest to its parent. False if none runs there.
  bool kill(std::string_view path) const;

private:
  struct entry {
    cluster::actor_view view;
    /// Weak, so that the tree keeps nothing alive.
    caf::actor_addr actor;
  };

  mutable std::mutex mutex_;
  std::vector<entry> entries_;
};

} // namespace troupe::actors
