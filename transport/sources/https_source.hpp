#pragma once

#include "transport/sources/web_folder.hpp"

namespace troupe::transport {

/// The path of the file at an `https://` address, which may end in `#sha256=HEX`.
std::filesystem::path fetch_from_https(const std::string& address, const fetch_context& context);

} // namespace troupe::transport
