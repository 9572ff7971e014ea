#pragma once

#include <cstdint>

#include "transport/hub/hub_client.hpp"
#include "transport/hub/names.hpp"
#include "transport/hub/repository_cache.hpp"

namespace troupe::transport {

/// How much of the file is in neither its blob nor its partial blob.
std::uint64_t bytes_missing(const repository_cache& cache, const remote_file& file);

/// Makes sure that the file's blob is in the cache. It waits for another process that is
/// downloading it, resumes what one left behind, and lets nothing in whose hash is wrong. Throws
/// `engine::model_error` and `std::filesystem::filesystem_error`.
void download_blob(hub_client& hub, const repository_cache& cache, const remote_file& file);

} // namespace troupe::transport
