#pragma once

#include <optional>

#include "cluster/types/shard_messages.hpp"
#include "transport/wire/frame.hpp"

namespace troupe::transport::wire {

frame encode_shards(const cluster::shard_message& message);

/// Absent: a kind of message that a later release has added. Throws `wire_error`.
std::optional<cluster::shard_message> decode_shards(const frame& bytes);

} // namespace troupe::transport::wire
