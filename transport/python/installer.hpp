#pragma once

#include <filesystem>
#include <stop_token>
#include <string>

#include "transport/python/requirements.hpp"

namespace troupe::transport {

/// Makes a virtual environment in `folder`, which does not exist, with `uv`. `version` is such as
/// "3.11" or ">=3.11", or empty. Throws `std::runtime_error` with uv's reason, in one line.
void install_environment(const std::filesystem::path& folder, const std::string& version,
                         requirement_set packages, const std::stop_token& stop);

} // namespace troupe::transport
