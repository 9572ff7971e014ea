#pragma once

#include "cluster/types/plan.hpp"
#include "config/endpoint_settings.hpp"
#include "engine/types/model_source.hpp"

namespace troupe::actors {

/// Places all replicas of an endpoint on this machine, as if they had it to themselves. Reads the
/// model's headers, and throws `engine::model_error`.
cluster::endpoint_plan plan_on_this_machine(const config::endpoint_settings& endpoint,
                                            const engine::model_source& source);

} // namespace troupe::actors
