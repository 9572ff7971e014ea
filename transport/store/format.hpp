#pragma once

#include <string>
#include <string_view>

namespace troupe::transport::store {

/// `format` is as it was read, in decimal.
bool is_known_format(std::string_view format);

/// The refusal of `what`, such as "the backup", which is in a format that this release cannot read.
std::string describe_unknown_format(std::string_view what, std::string_view format);

} // namespace troupe::transport::store
