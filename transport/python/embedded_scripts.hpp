#pragma once

#include <string_view>

namespace troupe::transport {

/// The text of a Python file under `transport/`, by its path from there, as the build found it.
std::string_view embedded_script(std::string_view path);

} // namespace troupe::transport
