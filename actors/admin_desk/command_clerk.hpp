#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "actors/controller/protocol.hpp"
#include "actors/framework/address.hpp"
#include "actors/recorder/protocol.hpp"
#include "actors/replica_manager/protocol.hpp"
#include "actors/supervisor/actor_tree.hpp"
#include "cluster/types/admin_command.hpp"
#include "cluster/types/admin_outcome.hpp"

namespace troupe::actors {

/// May be called on any actor's turn.
using outcome_sink = std::function<void(cluster::admin_outcome)>;

/// Hands the commands that reach a node to its actors, and records who gave them.
struct command_clerk {
  /// Absent on a node that cannot lead.
  std::optional<address<accepts<propose_change>>> controller;
  address<accepts<restart_replica>> manager;
  address<accepts<read_worker_log>> agent;
  address<event_sink> recorder;
  std::shared_ptr<actor_tree> tree;

  /// The command is dropped if its turn comes only after its sender has given up.
  void propose(const cluster::state_command& command, const cluster::admin_caller& caller,
               const caf::actor_clock& clock, const outcome_sink& answer) const;

  /// Returns the path of an actor that is to be killed once the answer has left.
  [[nodiscard]] std::optional<std::string> perform(const cluster::node_command& command,
                                                   const cluster::admin_caller& caller,
                                                   const outcome_sink& answer) const;
};

} // namespace troupe::actors
