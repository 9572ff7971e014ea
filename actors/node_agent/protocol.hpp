#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "actors/framework/caf.hpp"
#include "actors/membership/view_changed.hpp"
#include "cluster/types/ids.hpp"
#include "cluster/types/replica_event.hpp"
#include "engine/types/replica.hpp"

namespace troupe::actors {

struct replica_report {
  cluster::replica_id replica;
  cluster::replica_event event;
};

/// Starts a worker process, its link and its health watcher. The replica manager gets a
/// `replica_report` for each event, and `worker_ended` only once the process is gone. Safe to
/// repeat: a replica that has a worker keeps it.
struct start_worker {
  cluster::replica_id replica;
  engine::replica_spec spec;
  std::map<std::string, std::string> env;
};

/// `worker_leaving` follows, and `worker_ended` once its sequences have finished, or after a
/// limited time. A worker that is still loading ends at once. Safe to repeat, and without a worker.
struct stop_worker {
  cluster::replica_id replica;
};

/// Asks for the last output of a replica's present and earlier workers. `answer` runs on the
/// agent's turn, with nothing if the node has not run that replica lately.
struct read_worker_log {
  cluster::replica_id replica;
  std::function<void(std::optional<std::string>)> answer;
};

/// Its workers end when it does.
using node_agent_actor = accepts<start_worker, stop_worker, read_worker_log, view_changed>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::replica_report)
TROUPE_LOCAL_MESSAGE(troupe::actors::start_worker)
TROUPE_LOCAL_MESSAGE(troupe::actors::stop_worker)
TROUPE_LOCAL_MESSAGE(troupe::actors::read_worker_log)
