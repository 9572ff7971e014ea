#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "cluster/health/isolation_queue.hpp"
#include "cluster/health/witness.hpp"
#include "cluster/replicas/load_reporter.hpp"
#include "cluster/routing/sequence_table.hpp"
#include "cluster/scaling/job_clock.hpp"
#include "cluster/types/replica_event.hpp"

namespace troupe::cluster {

/// Past either of these, new attempts are refused.
inline constexpr std::uint64_t max_unread_worker_bytes = std::uint64_t{64} << 20U;
inline constexpr std::uint32_t max_held_sequences = 4096;

/// To the attempt's client, before any of its output.
struct attempt_taken {
  attempt_id attempt;
};

/// To the worker, with an id for each sequence.
struct submit_attempt {
  std::vector<engine::sequence_id> ids;
  std::vector<engine::sequence_request> sequences;
};

struct stop_sequences {
  std::vector<engine::sequence_id> ids;
};

struct send_probe {
  engine::sequence_id id{};
};

/// To the clients of those attempts.
struct attempt_output {
  std::vector<attempt_update> updates;
};

/// To its router. No later effect names the attempt.
struct attempt_over {
  attempt_id attempt;
};

/// Call `report_job_load` after `load_reporter::job_interval`.
struct await_load_report {};

/// A `replica_event` is for the node's agent. After `worker_ended`, the link is to end.
using agenda_effect = std::variant<attempt_taken, submit_attempt, stop_sequences, send_probe,
                                   attempt_output, attempt_over, await_load_report, replica_event>;

/// What one worker is given and when, and what its reports mean: whose output they hold, when it is
/// ready, and when it may end.
class worker_agenda {
public:
  worker_agenda(replica_id replica, const config::runtime_settings& runtime, time_point now)
      : replica_(std::move(replica)), witness_(runtime), jobs_(now) {}

  /// The worker is ready only once it has also answered two probes.
  void loaded(engine::replica_facts facts);
  /// `unread_bytes` have been written to the worker, and not yet read by it.
  void assign(attempt_id attempt, std::vector<engine::sequence_request> sequences, bool alone,
              std::uint64_t unread_bytes, time_point now);
  /// An attempt that is over is ignored.
  void cancel(attempt_id attempt, std::optional<std::uint32_t> sequence, time_point now);
  /// Cancels them all, and starts none of them on the way.
  void abandon(std::vector<attempt_id> attempts, time_point now);
  /// Its letters are the caller's to post.
  void reported(engine::engine_report report, time_point now);
  void felt(const engine::engine_pulse& pulse);
  /// For a peer's letter, before the worker gets it.
  void vet(engine::addressed_letter& mail);
  /// For any message of the worker.
  void heard() { witness_.heard(); }
  engine::sequence_id probe();
  /// The worker is to end once its attempts and transfers have finished.
  void drain();
  void report_job_load() { publish(loads_.after_interval(tally())); }

  // These three are for its watcher.
  [[nodiscard]] bool ask_for_pulse() { return is_ready_ && witness_.ask_for_pulse(); }
  [[nodiscard]] worker_evidence testify() {
    return is_ready_ ? witness_.testify() : worker_evidence{};
  }
  [[nodiscard]] job_tally take_jobs(time_point now) { return jobs_.take(now); }

  [[nodiscard]] const engine::replica_facts& facts() const { return facts_; }
  [[nodiscard]] bool takes_jobs() const { return facts_.runtime != config::runtime_kind::troupe; }
  [[nodiscard]] bool is_ready() const { return is_ready_; }
  [[nodiscard]] bool is_leaving() const { return is_leaving_; }
  /// It then ends with its rank 0.
  [[nodiscard]] bool serves_another_rank() const { return is_ready_ && replica_.is_follower(); }

  /// In the order in which they must be carried out.
  [[nodiscard]] std::vector<agenda_effect> take_effects() { return std::exchange(effects_, {}); }

private:
  [[nodiscard]] std::optional<std::string> find_backlog(std::uint64_t unread_bytes) const;
  void refuse(attempt_id attempt, const std::vector<engine::sequence_id>& ids,
              const std::string& backlog, time_point now);
  void start(attempt_id attempt, submit_attempt work);
  void start_held(attempt_id attempt);
  void drop_held(submit_attempt& work, engine::sequence_id id);
  void deliver(std::vector<engine::sequence_update> updates, time_point now);
  void finish(attempt_id attempt, time_point now);
  /// Follows any change to the attempts.
  void settle();

  [[nodiscard]] link_tally tally() const;
  void report_load();
  void publish(const std::optional<engine::replica_load>& load);
  void tell_agent(replica_event news) { effects_.emplace_back(std::move(news)); }

  replica_id replica_;
  engine::replica_facts facts_;
  sequence_table table_;
  isolation_queue isolation_;
  witness witness_;
  job_clock jobs_;
  load_reporter loads_;
  std::uint32_t attempts_ = 0;
  /// Those that the worker has not been given yet.
  std::map<attempt_id, submit_attempt> held_;
  std::uint32_t held_sequences_ = 0;
  /// Its answer makes the worker ready.
  std::optional<engine::sequence_id> warming_probe_;
  /// Its answer starts an attempt alone.
  std::optional<engine::sequence_id> clearing_probe_;
  bool is_ready_ = false;
  bool is_leaving_ = false;
  std::vector<agenda_effect> effects_;
};

} // namespace troupe::cluster
