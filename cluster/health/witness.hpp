#pragma once

#include <optional>
#include <set>
#include <span>

#include "cluster/health/evidence.hpp"
#include "cluster/health/sequence_progress.hpp"
#include "cluster/health/step_times.hpp"
#include "engine/types/replica.hpp"

namespace troupe::cluster {

/// Sees all that passes between a node and one worker, and gathers it as evidence. It judges
/// nothing and knows no clock.
class witness {
public:
  void loaded(const engine::replica_facts& facts) { facts_ = facts; }

  void submitted(engine::sequence_id id, const engine::sequence_request& request);
  void probed(engine::sequence_id id);
  void cancelled(engine::sequence_id id) { progress_.close(id); }

  /// For any message.
  void heard() { has_spoken_ = true; }
  void reported(std::span<const engine::sequence_update> updates,
                const std::optional<engine::step_timing>& step);

  /// True if the pulse is to be taken now. An idle worker is left asleep.
  [[nodiscard]] bool ask_for_pulse();
  void felt(const engine::engine_pulse& pulse);

  /// Since the last call.
  [[nodiscard]] worker_evidence testify();

private:
  [[nodiscard]] bool is_working() const { return !progress_.empty() || !was_idle_; }

  std::optional<engine::replica_facts> facts_;
  sequence_progress progress_;
  step_times times_;
  std::set<engine::sequence_id> probes_;
  worker_evidence gathered_;
  bool has_spoken_ = false;
  bool awaits_pulse_ = false;
  bool was_idle_ = true;
};

} // namespace troupe::cluster
