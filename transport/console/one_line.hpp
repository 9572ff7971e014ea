#pragma once

#include <string>
#include <string_view>

namespace troupe::transport {

/// Makes anyone's text safe for a log or a terminal: each byte of a control character, a line
/// separator or a change of direction becomes `\xNN`, as does each byte that is not UTF-8.
std::string one_line(std::string_view text);

} // namespace troupe::transport
