#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "cluster/routing/kv_outlook.hpp"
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
  /// The view shows it ready, or draining.
  void follow(const replica_view& replica, const node_view& node, time_point now);
  /// It keeps its attempts and gets no more.
  void close() { state_.reset(); }

  void take(std::uint64_t cost, bool alone, std::uint64_t turn);
  void release(std::uint64_t cost, bool alone);

  void shun(time_point now);
  void trust() { setback_.reset(); }
  void end_pause_if_due(time_point now);
  [[nodiscard]] std::optional<time_point> paused_until() const;

  [[nodiscard]] bool serves(const std::string& model) const;
  /// It takes no new request, but still runs those that it has.
  [[nodiscard]] bool finishes(const std::string& model) const;
  [[nodiscard]] bool has_attempts() const { return own_load_ > 0; }
  [[nodiscard]] bool is_unused() const { return !state_ && !has_attempts(); }
  [[nodiscard]] bool is_in_doubt(time_point now) const;
  [[nodiscard]] bool is_on_draining_node() const { return is_on_draining_node_; }
  [[nodiscard]] bool is_prefill() const { return role_ == replica_role::prefill; }
  /// Its streams are better off on another replica.
  [[nodiscard]] bool sheds_streams() const {
    return state_ && (state_ == replica_state::draining || is_prefill());
  }
  [[nodiscard]] const std::string& model() const { return model_; }
  [[nodiscard]] kv_outlook& kv() { return kv_; }
  [[nodiscard]] const kv_outlook& kv() const { return kv_; }
  [[nodiscard]] bool runs_suspects() const { return suspects_ > 0; }
  [[nodiscard]] const std::string& numerics_id() const { return numerics_id_; }
  /// In sequences, those of other ingresses included.
  [[nodiscard]] std::uint64_t load() const { return own_load_ + foreign_load_; }
  /// The number of the placement that last chose it.
  [[nodiscard]] std::uint64_t last_turn() const { return last_turn_; }

private:
  struct setback {
    time_point when;
    duration pause{};
    bool is_paused = true;
  };

  /// Absent once it is closed.
  std::optional<replica_state> state_;
  replica_role role_ = replica_role::both;
  bool is_on_draining_node_ = false;
  std::string model_;
  std::string numerics_id_;
  /// With the pid, it tells one worker from the next.
  std::uint64_t incarnation_ = 0;
  std::optional<std::int32_t> pid_;
  std::optional<setback> setback_;
  kv_outlook kv_;

  engine::replica_load reported_;
  std::uint64_t own_load_ = 0;
  /// Since `reported_` last changed.
  std::uint64_t own_peak_ = 0;
  std::uint64_t foreign_load_ = 0;
  std::uint64_t suspects_ = 0;
  std::uint64_t last_turn_ = 0;
};

} // namespace troupe::cluster
