#pragma once

#include <filesystem>
#include <memory>

#include "transport/store/record_store.hpp"

namespace troupe::transport::store {

/// Makes the file if there is none. A lock on `FILE.lock` is the election, so a leader's death ends
/// its office at once. Throws `store_error`, and leaves a file that it refuses as it was.
std::unique_ptr<record_store> open_sqlite_store(const std::filesystem::path& file);

} // namespace troupe::transport::store
