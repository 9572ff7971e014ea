#pragma once

#include <filesystem>

#include "transport/download/connection_pool.hpp"
#include "transport/download/download_order.hpp"
#include "transport/download/progress.hpp"

namespace troupe::transport {

/// Leaves the whole file at `incomplete`, going on from what an earlier run has left if the order
/// is identified. A large file comes in chunks over several connections, unless its server has no
/// ranges. The caller holds the file's lock. Throws `engine::model_error` and
/// `std::filesystem::filesystem_error`.
void download_file(connection_pool& source, const download_order& order,
                   const std::filesystem::path& incomplete, const progress_listener& on_progress);

} // namespace troupe::transport
