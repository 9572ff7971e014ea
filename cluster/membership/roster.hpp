#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cluster/membership/status_change.hpp"
#include "cluster/types/cluster_view.hpp"
#include "cluster/types/event.hpp"

namespace troupe::cluster {

inline constexpr std::chrono::milliseconds roster_tick{250};
inline constexpr std::chrono::seconds heartbeat_interval{1};
/// A node that has been silent for this long is down.
inline constexpr std::chrono::seconds silence_limit{5};

/// One node's knowledge of all: which are alive, and which order stands.
///
/// Only time in which this node was itself awake counts as a peer's silence. So a node that was
/// frozen or starved blames nobody else for it.
class roster {
public:
  /// `configured` are the nodes of the config file, and `remembered` is the order on the disk.
  roster(node_status own, std::vector<config::node_settings> configured,
         std::optional<node_order> remembered, time_point now);

  [[nodiscard]] node_status& own() { return own_; }
  [[nodiscard]] const std::optional<node_order>& order() const { return order_; }

  /// Whether that run of that node is known to be alive.
  [[nodiscard]] bool knows(const node_status& status) const;

  /// Returns how the view has changed.
  status_change hear(node_status status, time_point now);

  /// Returns false for an order that is stale or repeated, and ignores it.
  bool obey(node_order order, time_point now);

  /// Call it every `roster_tick`. Returns whether the view has changed.
  bool tick(time_point now);

  /// Brings `own().remembered` up to date.
  void offer_memory();

  /// Peers that have gone down or come up since the last call.
  [[nodiscard]] std::vector<event> take_events();

  /// Between heartbeats, only those that route or may lead need to hear of load.
  [[nodiscard]] std::vector<std::string> peers_to_tell(status_change change) const;
  [[nodiscard]] std::size_t size() const { return peers_.size() + 1; }
  [[nodiscard]] cluster_view view() const;

private:
  struct peer {
    node_view view;
    /// Or when it became known.
    time_point last_heard;
  };

  [[nodiscard]] std::optional<std::string> leader() const;
  void update_members(time_point now);
  [[nodiscard]] node_state state_of_live(const node_status& status) const;

  node_status own_;
  time_point started_;
  time_point last_tick_;
  std::vector<config::node_settings> configured_;
  std::optional<node_order> order_;
  std::map<std::string, peer> peers_;
  std::vector<event> events_;
};

} // namespace troupe::cluster
