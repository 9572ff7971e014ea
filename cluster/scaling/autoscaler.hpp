#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "cluster/scaling/machine_broker.hpp"
#include "cluster/scaling/role_scaler.hpp"

namespace troupe::cluster {

/// Scales all endpoints, shares the hardware out between them, and asks for more or less of it.
///
/// It runs on every controller, from the view alone. So one that becomes the leader has learned all
/// that the last one had.
class autoscaler {
public:
  /// `earlier` is what `memories` gave before a restart.
  autoscaler(const config::machine_settings& machines,
             std::map<std::string, scaling_memory> earlier);

  /// Call it for each view. Only a leader has effects.
  [[nodiscard]] machine_effects follow(const cluster_view& view, time_point now,
                                       std::chrono::milliseconds unix_time);
  [[nodiscard]] machine_effects finish_order(const std::optional<std::string>& failure,
                                             time_point now) {
    return broker_.finish(failure, now);
  }

  [[nodiscard]] const scaling_advice& advice() const { return advice_; }
  [[nodiscard]] const scaling_report& report() const { return report_; }
  [[nodiscard]] std::map<std::string, scaling_memory> memories() const;

private:
  struct endpoint_scalers {
    role_scaler decoders;
    role_scaler prefillers;
  };

  struct claim_list {
    std::vector<replica_claim> claims;
    /// For each claim.
    std::vector<std::pair<role_scaler*, const endpoint_record*>> claimants;
  };

  std::int64_t take_seconds(time_point now);
  claim_list gather_claims(const cluster_view& view, double seconds);
  [[nodiscard]] std::vector<const node_view*> usable_nodes(const cluster_view& view) const;
  void share_out(const cluster_view& view, std::vector<event>& events);
  void look_ahead(const cluster_view& view);
  void advise(const cluster_view& view);

  bool has_command_;
  machine_broker broker_;
  std::map<std::string, scaling_memory> earlier_;
  std::map<std::string, endpoint_scalers> endpoints_;
  std::optional<time_point> counted_until_;
  scaling_advice advice_;
  scaling_report report_;
};

} // namespace troupe::cluster
