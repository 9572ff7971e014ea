#pragma once

#include "cluster/models/fetch_order.hpp"
#include "transport/sources/resolve_model.hpp"

namespace troupe::actors {

/// With the sizes that placement goes by. Throws `engine::model_error`.
cluster::fetched_model measure(const transport::resolved_model& found);
cluster::fetched_model measure(const engine::model_source& source);

} // namespace troupe::actors
