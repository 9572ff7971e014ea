#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "actors/framework/caf.hpp"
#include "cluster/types/dispatch.hpp"
#include "cluster/types/ids.hpp"
#include "cluster/types/route_decision.hpp"
#include "engine/types/sequence.hpp"

// The messages of a request's path: ingress, router shard, relay, worker link, and back.

namespace troupe::actors {

/// A worker has been given the attempt. Comes before any of its output.
struct dispatch_placed {
  cluster::attempt_id attempt;
  cluster::replica_id replica;
  std::string numerics_id;
};

/// What one step of one replica produced for this client, over all of its attempts.
struct step_output {
  std::vector<cluster::attempt_update> updates;
};

/// The attempt is over, with sequences unfinished. Nothing more comes for it.
struct dispatch_failed {
  cluster::attempt_id attempt;
  cluster::dispatch_failure reason = cluster::dispatch_failure::replica_lost;
  /// One line for the user, with the value and the limit.
  std::string detail;
  /// With `queue_full`: when another try is likely to be taken.
  std::optional<std::chrono::milliseconds> retry_after;
};

/// Its replica is draining, or is to compute only prompts, and another could take the attempt over
/// with its blocks. It runs on until it is cancelled. This is repeated, and may be ignored.
struct dispatch_should_move {
  cluster::attempt_id attempt;
  cluster::replica_location from;
};

using dispatch_client =
    accepts<dispatch_placed, step_output, dispatch_failed, dispatch_should_move>;

/// Runs all sequences of one request on one replica, waiting for a limited time if none is ready.
///
/// `client` gets `dispatch_placed`, then `step_output` until each sequence has ended or been
/// cancelled; or, at any point, `dispatch_failed`. A retry is safe under a higher attempt number,
/// with the unfinished sequences and their `generated` filled in.
struct dispatch {
  cluster::attempt_id attempt;
  std::string endpoint;
  /// At least one.
  std::vector<engine::sequence_request> sequences;
  dispatch_client client;
  /// Runs while the replica runs nothing else, so that a crash can be blamed on it.
  bool alone = false;
  cluster::route_wishes wishes;
};

/// Stops work within a step. Nothing comes back, but output that was under way may still arrive.
/// Safe to repeat, and to send for an attempt that is over.
struct cancel_dispatch {
  cluster::attempt_id attempt;
  /// A position in `dispatch::sequences`. Absent: all of them.
  std::optional<std::uint32_t> sequence;
};

/// The request's worker crashed or hung while it ran alone. Every router then refuses its input for
/// a while. Nothing comes back.
struct blame_input {
  cluster::request_id request{};
  std::string endpoint;
  cluster::input_fingerprint input{};
  /// How the worker ended.
  std::string detail;
};

/// From a client, for each `step_output`. By this the router knows when a replica has room for the
/// next prompt. Nothing comes back.
struct dispatch_progress {
  std::vector<cluster::attempt_progress> attempts;
};

/// The part of a router shard that an ingress uses.
using dispatcher = accepts<dispatch, cancel_dispatch, blame_input, dispatch_progress>;

/// From the router, as it places or refuses an attempt. Nothing comes back.
struct dispatch_decided {
  cluster::attempt_id attempt;
  cluster::route_decision decision;
};

using decision_sink = accepts<dispatch_decided>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::dispatch_placed)
TROUPE_LOCAL_MESSAGE(troupe::actors::step_output)
TROUPE_LOCAL_MESSAGE(troupe::actors::dispatch_failed)
TROUPE_LOCAL_MESSAGE(troupe::actors::dispatch_should_move)
TROUPE_LOCAL_MESSAGE(troupe::actors::dispatch)
TROUPE_LOCAL_MESSAGE(troupe::actors::cancel_dispatch)
TROUPE_LOCAL_MESSAGE(troupe::actors::blame_input)
TROUPE_LOCAL_MESSAGE(troupe::actors::dispatch_progress)
TROUPE_LOCAL_MESSAGE(troupe::actors::dispatch_decided)
