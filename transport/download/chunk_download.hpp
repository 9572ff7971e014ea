#pragma once

#include <filesystem>

#include "transport/download/connection_pool.hpp"
#include "transport/download/download_order.hpp"
#include "transport/download/progress.hpp"

namespace troupe::transport {

/// Completes `incomplete` with ranges over several connections. The order has a size, and is
/// identified. False if the server gives no ranges of that file, and nothing of it is then kept.
[[nodiscard]] bool download_in_chunks(connection_pool& source, const download_order& order,
                                      const std::filesystem::path& incomplete,
                                      const progress_listener& on_progress);

} // namespace troupe::transport
