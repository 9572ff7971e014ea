#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace troupe::transport {

/// A name with a slash is a path. Any other is looked for in `installed`, a folder relative to that
/// of this program, unless that is empty, and then on PATH.
std::optional<std::filesystem::path> find_program(const std::string& name,
                                                  const std::filesystem::path& installed = {});

} // namespace troupe::transport
