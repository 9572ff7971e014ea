#pragma once

// The parts of CAF that actors use. This header is precompiled. What is peculiar to CAF 0.17 stays
// in this folder, so that moving to a later CAF changes little else.

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <caf/actor_cast.hpp>
#include <caf/actor_system.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/exit_reason.hpp>
#include <caf/send.hpp>
#include <caf/stateful_actor.hpp>
#include <caf/system_messages.hpp>
#include <caf/typed_actor.hpp>
#include <caf/typed_event_based_actor.hpp>

/// Lets a copyable struct be a message within one process, with no serializer. Use it at global
/// scope, with the type's full name.
#define TROUPE_LOCAL_MESSAGE(type) CAF_ALLOW_UNSAFE_MESSAGE_TYPE(type)

namespace troupe::actors {

/// The typed interface of an actor that takes these messages. It converts to any narrower one.
///
/// Answers are messages of their own, not CAF responses: a `request` keeps its timer until it
/// expires even when answered, and does not fail when a peer in another process dies.
template <class... Messages>
using accepts = caf::typed_actor<caf::reacts_to<Messages>...>;

} // namespace troupe::actors
