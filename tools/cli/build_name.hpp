#pragma once

#include <string_view>

namespace troupe::tools {

/// The release, commit and build type, as in `troupe 0.1.0 (0123456789ab, Release)`.
std::string_view build_name();

} // namespace troupe::tools
