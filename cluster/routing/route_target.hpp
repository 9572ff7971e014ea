#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "cluster/fairness/fair_line.hpp"
#include "cluster/routing/kv_outlook.hpp"
#include "cluster/routing/workload.hpp"
#include "cluster/types/cluster_view.hpp"
#include "cluster/types/time.hpp"

namespace troupe::cluster {

inline constexpr std::chrono::milliseconds first_target_pause{100};
inline constexpr std::chrono::seconds longest_target_pause{2};
/// Longer than a view can go on showing a node that has died.
inline constexpr std::chrono::seconds target_doubt_time{8};

/// What one router knows about one replica: from the view, and from its own attempts there.
///
/// The view is slower than a failed attempt. So a replica that has lost one is not used during a
/// pause, which doubles with each loss, and is then in doubt until it finishes an attempt or has a
/// new worker.
class route_target {
public:
  /// `serial` is not 0, and is never given to another.
  route_target(replica_location location, std::uint32_t serial)
      : serial_(serial), location_(std::move(location)) {}

  /// The view shows it ready, or draining.
  void follow(const replica_view& replica, const node_view& node, const latency_targets& targets,
              time_point now);
  /// It keeps its attempts and gets no more.
  void close() { state_.reset(); }

  /// An attempt waits for it at the router, or no longer does.
  void line_up(const route_request& request, const line_ticket& ticket, double seconds);
  void leave_line(const route_request& request, const line_ticket& ticket);

  /// It has been sent an attempt, whose blocks it will have by `ready_at`.
  void take(const route_request& request, const attempt_demand& demand, time_point ready_at,
            std::uint64_t turn, time_point now);
  void release(const route_request& request, time_point now);
  void follow(const ingress_company& company);

  /// When the attempt should be sent. Absent: not before more output has come.
  [[nodiscard]] std::optional<time_point> opening_for(const attempt_demand& demand,
                                                      time_point now) const;
  /// With the prompts in its line.
  [[nodiscard]] prefix_match expected_match(const prompt_outline& prompt, time_point now) const;

  void shun(time_point now);
  void trust() { setback_.reset(); }
  void end_pause_if_due(time_point now);
  [[nodiscard]] std::optional<time_point> paused_until() const;

  [[nodiscard]] bool serves(const route_wishes& wishes) const;
  /// It takes no new request, but still runs those that it has.
  [[nodiscard]] bool finishes(const route_wishes& wishes) const;
  [[nodiscard]] bool is_ready() const { return state_ == replica_state::ready && !paused_until(); }
  [[nodiscard]] bool has_attempts() const { return work_.has_attempts() || !jobs_.empty(); }
  [[nodiscard]] bool is_unused() const { return !state_ && !has_attempts() && line_.empty(); }
  [[nodiscard]] bool is_in_doubt(time_point now) const;
  [[nodiscard]] bool is_on_draining_node() const { return is_on_draining_node_; }
  [[nodiscard]] bool is_prefill() const { return role_ == replica_role::prefill; }
  /// Its streams are better off on another replica.
  [[nodiscard]] bool sheds_streams() const {
    return state_ && (state_ == replica_state::draining || is_prefill());
  }
  [[nodiscard]] const std::string& model() const { return model_; }
  [[nodiscard]] std::uint64_t revision() const { return revision_; }
  [[nodiscard]] const std::string& computation_id() const { return computation_id_; }
  [[nodiscard]] kv_outlook& kv() { return kv_; }
  [[nodiscard]] const kv_outlook& kv() const { return kv_; }
  [[nodiscard]] bool runs_suspects() const { return suspects_ > 0; }
  [[nodiscard]] const std::string& numerics_id() const { return numerics_id_; }
  [[nodiscard]] const replica_location& location() const { return location_; }
  [[nodiscard]] std::uint32_t serial() const { return serial_; }
  [[nodiscard]] workload& work() { return work_; }
  [[nodiscard]] const workload& work() const { return work_; }
  [[nodiscard]] const job_load& jobs() const { return jobs_; }
  [[nodiscard]] const fair_line& line() const { return line_; }
  [[nodiscard]] std::uint32_t sequences_in_line() const { return sequences_in_line_; }
  /// In seconds of its time.
  [[nodiscard]] const price_list& rates() const { return rates_; }
  /// The number of the placement that last chose it.
  [[nodiscard]] std::uint64_t last_turn() const { return last_turn_; }

  /// Its position among its region's sites, while it is one.
  std::optional<std::uint32_t> site;
  /// When it last took an attempt while others still waited, and that attempt's seconds.
  std::optional<std::pair<time_point, double>> busy_since;
  /// Not before then does it look into other lines again.
  time_point next_look;

private:
  struct setback {
    time_point when;
    duration pause{};
    bool is_paused = true;
  };

  [[nodiscard]] bool fits(const route_wishes& wishes) const;

  /// Absent once it is closed.
  std::optional<replica_state> state_;
  replica_role role_ = replica_role::both;
  bool is_on_draining_node_ = false;
  std::string model_;
  std::uint64_t revision_ = 0;
  std::string numerics_id_;
  std::string computation_id_;
  /// With the pid, it tells one worker from the next.
  std::uint64_t incarnation_ = 0;
  std::optional<std::int32_t> pid_;
  std::optional<setback> setback_;
  std::uint64_t suspects_ = 0;
  std::uint64_t last_turn_ = 0;
  std::uint32_t serial_;
  price_list rates_;
  /// Only one of these is used, by the kind of its model.
  workload work_;
  job_load jobs_;
  fair_line line_;
  std::uint32_t sequences_in_line_ = 0;
  kv_outlook kv_;
  /// The prompts in `line_`.
  prefix_index coming_;
  /// Of its pool, the part that this router's prompts are thought to have.
  double cache_share_ = 1;
  replica_location location_;
};

} // namespace troupe::cluster
