#pragma once

#include <string>
#include <string_view>

namespace troupe::config {

/// In lower-case hex, which is how keys and tokens are kept.
std::string sha256_hex(std::string_view text);

} // namespace troupe::config
