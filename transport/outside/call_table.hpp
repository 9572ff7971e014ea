#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <optional>

#include "engine/types/engine_report.hpp"
#include "engine/types/precedence.hpp"
#include "transport/curl/transfer_loop.hpp"
#include "transport/outside/cost_meter.hpp"
#include "transport/outside/engine_call.hpp"

namespace troupe::transport::outside {

/// The jobs and probes of one outside engine. Jobs wait here, not there, so that the engine always
/// has a slot for a probe: one that is busy then answers, and only one that is stuck does not.
///
/// The health watcher wants to see steps end. Any answer of the engine is reported as one, and an
/// engine that works in silence is probed to get one.
class call_table {
public:
  using clock = transfer_loop::clock;

  static constexpr std::size_t most_waiting = 1024;

  /// The plan must outlive it.
  explicit call_table(const engine_plan& plan) : plan_(plan) {}

  void submit(engine::sequence_id id, engine::sequence_request request);
  void cancel(engine::sequence_id id);
  void probe(engine::sequence_id id);

  /// Starts what has a slot. Then, unless there is news already, waits for traffic or `wake`.
  /// Absent if nothing has changed.
  std::optional<engine::engine_report> advance();
  /// Any thread may call this one.
  void wake() const { loop_.wake(); }

  [[nodiscard]] engine::engine_pulse pulse() const;
  /// The HTTP status of the last probe that has ended; 0 if it had none.
  [[nodiscard]] int probe_status() const { return probe_status_; }
  /// Present if the last three probes have failed, with no job answered in between: why.
  [[nodiscard]] std::optional<std::string> breakdown() const;
  /// Whether a call that ended in the last `advance` lost its connection.
  [[nodiscard]] bool has_lost_connection() const { return has_lost_connection_; }

private:
  struct waiting_job {
    engine::sequence_id id{};
    passed_job job;
    std::uint32_t size = 0;
    std::string cache_scope;
  };

  struct running_job {
    std::unique_ptr<engine_call> call;
    std::uint32_t slots = 1;
    bool is_stream = false;
    /// A request for metadata, which says nothing about costs.
    bool is_free = false;
    job_timing timing;
  };

  struct running_probe {
    std::unique_ptr<engine_call> call;
    clock::time_point since;
  };

  [[nodiscard]] std::uint32_t taken_slots() const;
  [[nodiscard]] bool can_be_probed_at_work() const;
  /// When the engine will have been silent for too long, if it is to be probed then.
  [[nodiscard]] clock::time_point quiet_deadline() const;
  void note_life();
  void start_calls();
  void start(waiting_job next, std::uint32_t slots);
  void share_time();
  void pass_output(engine::sequence_id id, running_job& job,
                   std::optional<engine::sequence_end> end);
  void end_job(const transfer_loop::ending& ending);
  void end_probe(CURLcode result);
  void refuse(engine::sequence_id id, engine::finish_reason reason, std::string detail);

  const engine_plan& plan_;
  transfer_loop loop_;
  /// Those of equal precedence stay in the order of their arrival.
  std::multimap<engine::precedence, waiting_job> waiting_;
  std::map<engine::sequence_id, running_job> running_;
  /// The first is under way if `probe_` is present. One without an id is our own.
  std::deque<std::optional<engine::sequence_id>> probes_;
  std::optional<running_probe> probe_;
  int probe_status_ = 0;
  std::uint32_t failed_probes_ = 0;
  std::string probe_failure_;
  clock::time_point quiet_since_;
  bool has_lost_connection_ = false;
  clock::time_point shared_until_ = clock::now();
  cost_meter costs_;
  engine::replica_load load_;
  engine::engine_report news_;
};

} // namespace troupe::transport::outside
