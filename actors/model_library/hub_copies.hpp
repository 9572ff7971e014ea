#pragma once

#include <string>
#include <vector>

#include "actors/model_library/model_exchange.hpp"
#include "transport/sources/resolve_model.hpp"

// A model of the hub goes from one node's Hugging Face cache into another's. One commit may hold
// several models, so the list of its files goes by a `choice`: any text that tells them apart.

namespace troupe::actors {

/// Lets peers have these files for as long as the version is offered.
void lend_repositories(model_exchange& exchange, const std::string& version,
                       const std::string& choice,
                       const std::vector<transport::repository_share>& repositories);

/// Copies what the cache lacks. False if the cache has another commit for that revision than the
/// holder. Throws as `model_exchange::copy` does.
bool borrow_repository(model_exchange& exchange, const model_exchange::copy_order& order,
                       const std::string& choice, const transport::repository_reference& repository,
                       const transport::repository_cache& cache,
                       const transport::progress_listener& on_progress);

} // namespace troupe::actors
