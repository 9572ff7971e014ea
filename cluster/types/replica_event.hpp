#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "cluster/types/process_vitals.hpp"
#include "cluster/types/views.hpp"
#include "engine/types/replica.hpp"

namespace troupe::cluster {

struct worker_started {
  std::int32_t pid = 0;
};

struct worker_loaded {
  engine::replica_facts facts;
};

struct worker_load_changed {
  engine::replica_load load;
};

struct worker_kv_changed {
  engine::kv_status kv;
};

struct worker_costs_changed {
  engine::step_costs costs;
};

struct worker_health_changed {
  replica_health health;
};

/// A worker's jobs over some time.
struct job_tally {
  double seconds = 0;
  /// The sum of the times that jobs spent there. Over `seconds`, it is their concurrency.
  double job_seconds = 0;
  std::uint64_t finished = 0;
  /// Some job has generated text, so their number says little about the work done.
  bool generates = false;
  /// Of `seconds`, those without a job.
  double idle_seconds = 0;
};

/// Twice a second while it has jobs, and once after the last.
struct worker_work_measured {
  job_tally jobs;
  process_vitals vitals;
};

struct worker_notice {
  /// To follow "replica ID ".
  std::string words;
};

/// It will stop once its sequences have finished.
struct worker_leaving {
  /// It is being drained for being slow.
  bool is_suspect = false;
};

enum class end_cause : std::uint8_t {
  /// It was told to stop, or something outside the node killed it. No request is to blame.
  stopped,
  /// It aborted, faulted or exited by itself.
  crashed,
  /// Its engine, or one request in it, was stuck while the process ran.
  hung,
  /// The whole process was suspended, which no request can cause.
  frozen,
};

struct worker_ended {
  /// One line for the user.
  std::string error;
  /// The model's files or the grant are at fault, so the next worker will likely fail too.
  bool is_permanent = false;
  end_cause cause = end_cause::stopped;
  /// Its GPU has failed.
  bool is_device_fault = false;
};

/// What happens to a replica's worker. `worker_ended` comes last, and exactly once for each start.
using replica_event =
    std::variant<worker_started, worker_loaded, worker_load_changed, worker_kv_changed,
                 worker_costs_changed, worker_health_changed, worker_work_measured, worker_notice,
                 worker_leaving, worker_ended>;

} // namespace troupe::cluster
