#pragma once

#include "transport/sources/web_folder.hpp"

namespace troupe::transport {

/// The folder of the version that a `models:/` address means now, in MLflow's model registry.
std::filesystem::path fetch_from_registry(const std::string& address, const fetch_context& context);

} // namespace troupe::transport
