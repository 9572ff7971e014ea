#pragma once

#include <filesystem>
#include <optional>

#include "config/document/findings.hpp"
#include "config/document/value.hpp"

namespace troupe::config {

/// Reads UTF-8, UTF-16 or UTF-32 with any line ends. Absent: `found` says why it is not TOML.
std::optional<value> read_toml_file(const std::filesystem::path& file, findings& found);

} // namespace troupe::config
