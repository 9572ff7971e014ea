#pragma once

#include <chrono>
#include <optional>
#include <set>

#include "cluster/health/evidence.hpp"
#include "cluster/health/sequence_progress.hpp"
#include "cluster/health/step_times.hpp"
#include "engine/types/engine_report.hpp"

namespace troupe::cluster {

/// Sees all that passes between a node and one worker, and gathers it as evidence. It judges
/// nothing and knows no clock.
class witness {
public:
  /// No batch of a predictor has a shorter deadline, since its time may depend on its data.
  static constexpr std::chrono::seconds batch_patience{20};
  /// For a predictor that has had no example and no batch to go by.
  static constexpr std::chrono::minutes first_batch_patience{2};

  witness() = default;
  explicit witness(const config::runtime_settings& runtime);

  void loaded(const engine::replica_facts& facts) { facts_ = facts; }

  void submitted(engine::sequence_id id, const engine::sequence_request& request);
  void probed(engine::sequence_id id);
  void cancelled(engine::sequence_id id) { progress_.close(id); }

  /// For any message.
  void heard() { has_spoken_ = true; }
  void reported(const engine::engine_report& report);
  /// A peer's letter may give it work that no submission shows.
  void written_to() { was_idle_ = false; }

  /// A moving average over steps that were mostly prompts. 0 until there has been one.
  [[nodiscard]] std::chrono::nanoseconds prompt_token_time() const { return prompt_token_time_; }

  /// True if the pulse is to be taken now. An idle worker is left asleep.
  [[nodiscard]] bool ask_for_pulse();
  void felt(const engine::engine_pulse& pulse);

  /// Since the last call.
  [[nodiscard]] worker_evidence testify();

private:
  [[nodiscard]] duration allowance_for(const engine::engine_pulse& pulse) const;
  void time_prompt(const engine::step_timing& step);
  [[nodiscard]] bool is_working() const { return !progress_.empty() || !was_idle_; }

  std::optional<duration> hang_timeout_;
  std::optional<engine::replica_facts> facts_;
  sequence_progress progress_;
  step_times times_;
  std::chrono::nanoseconds prompt_token_time_{};
  std::set<engine::sequence_id> probes_;
  worker_evidence gathered_;
  bool has_spoken_ = false;
  bool awaits_pulse_ = false;
  bool was_idle_ = true;
};

} // namespace troupe::cluster
