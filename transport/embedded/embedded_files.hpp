#pragma once

#include <optional>
#include <string_view>

namespace troupe::transport {

/// The text of a Python file or of a part of the web page, by its path below `transport/`, as the
/// build found it.
std::optional<std::string_view> embedded_file(std::string_view path);

} // namespace troupe::transport
