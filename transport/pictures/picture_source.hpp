#pragma once

#include <string>
#include <string_view>

namespace troupe::transport {

bool is_web_address(std::string_view source);

/// The file in any other `engine::picture::source`. Throws `engine::prediction_error`.
std::string file_in_source(std::string source);

} // namespace troupe::transport
