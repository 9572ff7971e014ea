#pragma once

#include <optional>

#include "cluster/types/relay_messages.hpp"
#include "transport/wire/frame.hpp"

namespace troupe::transport::wire {

/// A prompt travels once, however many choices it has.
frame encode_relay(cluster::relay_message message);

/// Absent: a kind of message that a later release has added. Throws `wire_error`.
std::optional<cluster::relay_message> decode_relay(const frame& bytes);

} // namespace troupe::transport::wire
