#pragma once

#include "transport/sources/web_folder.hpp"

namespace troupe::transport {

/// The path of the file or folder at `s3://BUCKET/KEY`. An object wins over a prefix of the same
/// name, unless the address ends in a slash. `endpoint` overrides that of the environment.
std::filesystem::path fetch_from_s3(const std::string& address, const fetch_context& context,
                                    const std::optional<std::string>& endpoint = std::nullopt);

} // namespace troupe::transport
