#pragma once

#include "actors/framework/caf.hpp"
#include "cluster/health/evidence.hpp"
#include "cluster/health/hang_judge.hpp"
#include "cluster/types/ids.hpp"
#include "cluster/types/replica_event.hpp"

namespace troupe::actors {

struct testimony {
  cluster::worker_evidence evidence;
  /// Since the last testimony.
  cluster::job_tally jobs;
};

/// From a watcher to its worker's link. `examiner` gets a `testimony` at once.
struct examine_worker {
  accepts<testimony> examiner;
};

/// Has the link take its worker's pulse for the next testimony. It wakes a thread of the worker, so
/// it comes after the watcher has looked at those, or a sleeping worker would pass for a starved
/// one.
struct feel_pulse {};

/// Has the link send its worker a probe. Its end shows in a later testimony.
struct probe_worker {};

using examinee = accepts<examine_worker, feel_pulse, probe_worker>;

/// From a watcher to its agent, which may hold the verdict back. It is repeated for as long as the
/// worker is stuck. Nothing comes back.
struct worker_stuck {
  cluster::replica_id replica;
  cluster::hang_verdict verdict;
};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::testimony)
TROUPE_LOCAL_MESSAGE(troupe::actors::examine_worker)
TROUPE_LOCAL_MESSAGE(troupe::actors::feel_pulse)
TROUPE_LOCAL_MESSAGE(troupe::actors::probe_worker)
TROUPE_LOCAL_MESSAGE(troupe::actors::worker_stuck)
