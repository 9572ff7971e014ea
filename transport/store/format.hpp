#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace troupe::transport::store {

/// Of stores and backups. It rises only for a change that an older release would misread, and each
/// release reads every format before its own.
inline constexpr std::uint32_t format_version = 1;

/// `format` is as it was read, in decimal.
bool is_known_format(std::string_view format);

/// The refusal of `what`, such as "the backup", which is in a format that this release cannot read.
std::string describe_unknown_format(std::string_view what, std::string_view format);

} // namespace troupe::transport::store
