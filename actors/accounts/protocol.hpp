#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "actors/peer_network/protocol.hpp"
#include "actors/router_shard/dispatch.hpp"
#include "cluster/types/usage.hpp"
#include "transport/wire/account_messages.hpp"

namespace troupe::actors {

/// For how long an ingress waits for the others' parts of an answer.
inline constexpr std::chrono::seconds inquiry_patience{10};

/// Asks every ingress. `answer` is called once, on any thread, with the sum of the parts that came
/// and the reasons for those that did not; or it is dropped, if the actor fails. Safe to repeat.
struct inquire {
  transport::wire::inquiry_subject subject;
  std::function<void(transport::wire::inquiry_findings)> answer;
};

using inquiry_desk = accepts<inquire>;

/// From the node's meter: a report on its leases should not wait. Nothing comes back.
struct leases_due {};

/// Carries the meter's reports between ingresses, moves its usage to the ledger, and answers
/// inquiries. All that it knows of requests outlives it, in the meter and the archive.
using accounts_actor =
    inquiry_desk::extend_with<decision_sink, peer_listener, view_watcher, accepts<leases_due>>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::inquire)
TROUPE_LOCAL_MESSAGE(troupe::actors::leases_due)
