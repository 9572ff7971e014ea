#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "actors/peer_network/peer_network.hpp"
#include "test/actors/simulation/timeline.hpp"

namespace troupe::test::simulation {

/// The links between all nodes, in memory. As over TCP, a partition holds frames back until it
/// heals or the link is given up, and each end learns of a loss in its own time.
class network {
public:
  using frame = transport::wire::frame;

  /// How a node's network actor is told what has arrived.
  struct port {
    std::function<void(const std::string& sender, actors::channel, frame)> deliver;
    std::function<void(const std::string& peer)> lose;
  };

  explicit network(timeline& time);

  /// The stand-in for `spawn_peer_network`.
  actors::peer_network_actor spawn(caf::actor_system& system,
                                   actors::peer_network_settings settings);

  void attach(const std::string& node, port way_in);
  /// Closes its links, as the end of a process does. Safe to repeat.
  void detach(const std::string& node);
  void send(const std::string& sender, const std::string& receiver, actors::channel to,
            frame bytes);

  void break_link(const std::string& left, const std::string& right);
  /// Cuts add up, and each is undone by one `mend`.
  void cut(const std::string& left, const std::string& right);
  void mend(const std::string& left, const std::string& right);
  void set_frozen(const std::string& node, bool is_frozen);
  /// Added to the delay of all that the node sends.
  void set_lag(const std::string& node, duration lag) { lags_[node] = lag; }

  /// Of the latest frame of a relay session, which goes on while either end holds an attempt.
  [[nodiscard]] time_point last_relayed() const { return last_relayed_; }

private:
  using node_pair = std::pair<std::string, std::string>;

  /// One node's end of a link. A dial that fails has no far end.
  struct link_end {
    std::string node;
    std::string peer;
    std::weak_ptr<link_end> far;
    /// By when it arrives. An empty function hangs up.
    std::multimap<time_point, std::function<void()>> incoming;
    std::map<actors::channel, time_point> last_due;
    duration silence{};
  };

  link_end& dial(const std::string& caller, const std::string& called);
  void post(const std::shared_ptr<link_end>& end, time_point due, std::function<void()> arrival);
  void take_arrivals(const std::weak_ptr<link_end>& place);
  void close(const node_pair& key);
  void watch_for_silence();
  [[nodiscard]] bool is_cut(const link_end& end) const;
  duration delay_from(const std::string& sender);

  timeline& time_;
  std::map<std::string, port> ports_;
  /// By node and peer.
  std::map<node_pair, std::shared_ptr<link_end>> ends_;
  std::multiset<node_pair> cuts_;
  std::set<std::string> frozen_;
  std::map<std::string, duration> lags_;
  time_point last_relayed_;
};

} // namespace troupe::test::simulation
