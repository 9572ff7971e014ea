#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "cluster/routing/relay_session.hpp"
#include "cluster/types/cluster_view.hpp"

namespace troupe::cluster {

/// The attempts that this node's replicas run, for its own ingress and for others. It stops each
/// one whose origin is lost, and collects what is to be said to each origin until `flush`.
class relay_host {
public:
  explicit relay_host(std::string node) : node_(std::move(node)) {}

  /// For the model of each replica.
  void follow(const cluster_view& view);
  /// The replica has a worker link.
  void open(const replica_id& replica);
  /// That link has ended, and its attempts are lost.
  void close(const replica_id& replica, loss_kind kind, std::string_view why);

  /// `origin` may be this node.
  void start(const std::string& origin, relayed_work work);
  /// An unknown attempt is ignored, here and below.
  void cancel(const relayed_cancel& order);
  void receive(const std::string& origin, origin_frame frame);
  /// Stops all of its attempts.
  void lose(const std::string& origin);
  void lose_all();

  void placed(relayed_placement news);
  void output(std::vector<attempt_update> updates);
  void finished(attempt_id attempt);

  [[nodiscard]] bool has_reports() const { return !reports_.empty(); }
  /// Sends each origin that has news one report.
  void flush();

  /// Call it every `session_tick`, unless it is idle.
  void tick();
  [[nodiscard]] bool is_idle() const { return sessions_.empty(); }

  [[nodiscard]] relay_effects take_effects() { return std::exchange(effects_, {}); }

private:
  struct hosted_attempt {
    std::string origin;
    replica_id replica;
  };

  /// Null if the attempt is over.
  host_report* report_on(attempt_id attempt);
  [[nodiscard]] std::string loss_detail(const replica_id& replica, std::string_view why) const;
  void end_session(const std::string& origin, std::uint64_t session);

  std::string node_;
  std::map<replica_id, std::string> models_;
  std::set<replica_id> open_;
  std::map<attempt_id, hosted_attempt> attempts_;
  /// By origin. This node has none with itself.
  std::map<std::string, relay_session> sessions_;
  std::map<std::string, host_report> reports_;
  relay_effects effects_;
};

} // namespace troupe::cluster
