#pragma once

#include <stop_token>

#include "cluster/models/fetch_order.hpp"
#include "config/endpoint_settings.hpp"
#include "transport/sources/resolve_model.hpp"

// From a model's name to files that a worker can load. These calls block, show their progress on
// standard error, and throw one line for the user: soon, once they are asked to stop.

namespace troupe::actors {

transport::progress_listener stoppable_printer(const std::stop_token& stop);

/// Brings a model's files onto this machine, and chooses its runtime. It supplies the readers.
transport::resolved_model open_model(transport::model_request request, const std::stop_token& stop);

/// Exports an encoder that has no graph, and for a replica builds an MLflow model's environment.
void prepare_source(engine::model_source& source, cluster::model_need need,
                    engine::cache_lease& lease, const std::stop_token& stop);

/// Leases the packed weights or the environment that a replica would use, whether or not they exist
/// yet. So an endpoint without a worker still starts as fast as it did the last time.
void lease_what_follows(const engine::model_source& source, engine::cache_lease& lease);

/// All three, for a node that is alone. The files are leased until the process ends. Throws
/// `config::config_error` for a bad TROUPE_CACHE_LIMIT.
engine::model_source find_model(const config::endpoint_settings& endpoint);

/// Of the files that its runtime loads.
std::uint64_t file_bytes_of(const engine::model_source& source);

} // namespace troupe::actors
