#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <memory>

#include "cluster/types/ids.hpp"
#include "cluster/types/node_status.hpp"
#include "transport/process/output_tail.hpp"

namespace troupe::actors {

/// What an agent keeps of a replica from one worker to the next.
struct replica_record {
  static constexpr std::size_t log_bytes = std::size_t{64} << 10U;

  std::shared_ptr<transport::output_tail> log = std::make_shared<transport::output_tail>(log_bytes);
  cluster::actor_view link;
  cluster::actor_view watcher;
};

/// Has a record of each replica that has a worker, and of the last 64 that had one.
class replica_records {
public:
  /// The record stays in place until it is closed.
  replica_record& open(const cluster::replica_id& replica);
  void close(const cluster::replica_id& replica);

  /// Null if there is none.
  [[nodiscard]] const replica_record* find(const cluster::replica_id& replica) const;

private:
  std::map<cluster::replica_id, replica_record> records_;
  /// Oldest first.
  std::deque<cluster::replica_id> closed_;
};

} // namespace troupe::actors
