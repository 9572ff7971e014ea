#pragma once

namespace troupe::actors {

/// The plans that this node has, for the admin API. Any thread may call it.
class shard_board {};

} // namespace troupe::actors
