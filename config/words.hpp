#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace troupe::config {

/// Without spaces, tabs and line breaks at its ends.
std::string_view trimmed(std::string_view text);

/// `1 column`, `2 columns`.
std::string counted(std::size_t count, std::string_view noun);

} // namespace troupe::config
