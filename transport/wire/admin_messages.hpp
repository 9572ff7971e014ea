#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "cluster/types/admin_command.hpp"
#include "cluster/types/admin_outcome.hpp"
#include "cluster/types/kept_event.hpp"
#include "transport/wire/frame.hpp"

// What admin desks say to each other, and recorders. A decoder gives nothing for a kind that it
// does not know, and throws `wire_error`.

namespace troupe::transport::wire {

struct admin_request {
  /// Its reply repeats it.
  std::uint64_t id = 0;
  cluster::admin_caller caller;
  /// A frame of its own, so that a command from a later release can be answered with a refusal.
  std::string command;
};

struct admin_reply {
  std::uint64_t id = 0;
  cluster::admin_outcome outcome;
};

using admin_message = std::variant<admin_request, admin_reply>;

frame encode_admin(const admin_message& message);
std::optional<admin_message> decode_admin(const frame& bytes);

std::string encode_command(const cluster::admin_command& command);
std::optional<cluster::admin_command> decode_command(const std::string& bytes);

/// Asks a node for its own events past this cursor. Nothing comes back if there are none.
struct events_wanted {
  std::uint64_t after = 0;
};

/// The sender's own events, with none missing past `after` that it still has.
struct event_batch {
  std::uint64_t after = 0;
  std::vector<cluster::kept_event> events;
};

using events_message = std::variant<events_wanted, event_batch>;

frame encode_events(const events_message& message);
std::optional<events_message> decode_events(const frame& bytes);

} // namespace troupe::transport::wire
