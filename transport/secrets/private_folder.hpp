#pragma once

#include <filesystem>

#include "transport/process/file_descriptor.hpp"

namespace troupe::transport {

/// Makes `folder` if need be, shuts other users out of it, and locks it against other processes
/// until the result is closed. Throws `std::runtime_error` with one line for the user.
file_descriptor claim_private_folder(const std::filesystem::path& folder);

} // namespace troupe::transport
