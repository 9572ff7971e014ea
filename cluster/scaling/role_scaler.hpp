#pragma once

#include <map>
#include <optional>
#include <vector>

#include "cluster/scaling/capacity_shares.hpp"
#include "cluster/scaling/role_survey.hpp"
#include "cluster/types/event.hpp"

namespace troupe::cluster {

struct scaling_moment {
  const cluster_view& view;
  time_point now;
  std::int64_t unix_second = 0;
  /// Whole ones since the last call that had any.
  std::int64_t elapsed_seconds = 0;
  /// Otherwise the counts are another leader's, and it only learns.
  bool is_in_charge = false;
};

/// Joins the two axes for one role of one endpoint, and learns what its replicas take: how long to
/// start, and how many cores.
class role_scaler {
public:
  role_scaler(replica_group group, load_record earlier, double start_seconds);

  void follow(const endpoint_record& endpoint, const scaling_moment& moment,
              std::vector<event>& events);

  /// For what it wants in that many seconds. Absent until its model's size is known.
  [[nodiscard]] std::optional<replica_claim> claim(const endpoint_record& endpoint,
                                                   const cluster_view& view, double seconds) const;
  /// Tells of any change in what it has to do without.
  void grant(std::uint32_t count, const endpoint_record& endpoint, std::vector<event>& events);

  [[nodiscard]] std::uint32_t count() const;
  [[nodiscard]] std::uint32_t spares() const;
  [[nodiscard]] role_scaling report(const endpoint_record& endpoint) const;
  [[nodiscard]] const load_record& record() const { return scaler_.record(); }
  [[nodiscard]] double start_seconds() const { return start_seconds_; }

private:
  void learn(const endpoint_record& endpoint, time_point now);
  void set_terms(const endpoint_record& endpoint, const cluster_view& view);
  void add_spares(std::int64_t elapsed_seconds);
  [[nodiscard]] std::uint32_t wanted_spares() const;
  [[nodiscard]] std::string noun(const endpoint_record& endpoint) const;

  replica_group group_;
  replica_scaler scaler_;
  load_gauge gauge_;
  role_survey survey_;
  scale_terms terms_;
  bool is_new_ = true;
  /// Present while the hardware is short.
  std::optional<std::uint32_t> ceiling_;
  /// Replicas and spares together. A spare takes cores to start, so this grows by one at a time,
  /// and only once the replicas have all been ready, with time to spare, for a while.
  std::uint32_t workers_ = 0;
  std::int64_t seconds_at_ease_ = 0;

  std::map<replica_id, time_point> starting_since_;
  double start_seconds_;
  /// These outlast the replicas that they were learned from, but not their revision.
  std::uint64_t revision_ = 0;
  double requests_each_ = 0;
  bool has_target_ = false;
  std::optional<double> cores_when_busy_;
};

} // namespace troupe::cluster
