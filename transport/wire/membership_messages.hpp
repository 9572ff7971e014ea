#pragma once

#include <optional>
#include <variant>

#include "cluster/types/node_order.hpp"
#include "cluster/types/node_status.hpp"
#include "transport/wire/frame.hpp"

namespace troupe::transport::wire {

/// Each replaces the one before it and is repeated as needed, so any may be lost.
using membership_message = std::variant<cluster::node_status, cluster::node_order>;

frame encode_membership(const membership_message& message);

/// Absent: a kind of message that a later release has added. Throws `wire_error`.
std::optional<membership_message> decode_membership(const frame& bytes);

} // namespace troupe::transport::wire
