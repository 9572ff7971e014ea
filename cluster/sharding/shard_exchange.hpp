#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cluster/sharding/change_digest.hpp"
#include "cluster/sharding/sharder.hpp"
#include "cluster/types/cluster_view.hpp"
#include "cluster/types/shard_messages.hpp"

namespace troupe::cluster {

using plans_by_domain = std::map<shard_domain, std::shared_ptr<const shard_plan>>;

struct send_shard_message {
  std::string node;
  shard_message message;
};

/// To this node's router.
struct give_shard_plan {
  shard_plan plan;
};

using shard_effect = std::variant<send_shard_message, give_shard_plan, event>;
using shard_effects = std::vector<shard_effect>;

/// One node's part in sharding. It keeps the latest plan of each domain, passes its router's loads
/// to the leader, and while it leads runs a sharder for each domain.
///
/// Plans travel only in answer to reports, which say what their sender has. So nothing is
/// acknowledged, and a lost message, a restart or a new leader costs one more report.
class shard_exchange {
public:
  explicit shard_exchange(plans_by_domain plans) : plans_(std::move(plans)) {}

  /// Also passes the time, so it must come every second or two.
  [[nodiscard]] shard_effects follow(const cluster_view& view, time_point now);
  /// From this node's router.
  [[nodiscard]] shard_effects report(std::vector<shard_load> loads, time_point now);
  [[nodiscard]] shard_effects receive(const std::string& node, shard_message message,
                                      time_point now);
  /// What was sent to it may not have arrived.
  void lose(const std::string& node);

  [[nodiscard]] const plans_by_domain& plans() const { return plans_; }

private:
  struct sent_plan {
    std::uint64_t generation = 0;
    time_point at;
  };

  struct led_domain {
    sharder planner;
    change_digest digest;
    /// By node. A large plan may be on its way for longer than there is between reports.
    std::map<std::string, sent_plan> sent;
    /// Since when a node has been asked for a later plan.
    std::optional<time_point> asked_at;
  };

  [[nodiscard]] bool is_leader() const { return leader_ == self_; }
  void lead(const shard_domain& domain, std::vector<shard_site> sites, time_point now,
            shard_effects& effects);
  [[nodiscard]] shard_effects take(const std::string& node, shard_report report, time_point now);
  [[nodiscard]] shard_effects take(const std::string& node, const shard_plan_wanted& wish,
                                   time_point now) const;
  [[nodiscard]] shard_effects take(const std::string& node, shard_plan plan, time_point now);

  std::string self_;
  std::optional<std::string> leader_;
  plans_by_domain plans_;
  /// Empty unless it leads.
  std::map<shard_domain, led_domain> led_;
  time_point next_tick_ = time_point::min();
};

} // namespace troupe::cluster
