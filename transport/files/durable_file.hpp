#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

namespace troupe::transport {

/// Leaves the old contents or the new, whenever the machine stops. Only the owner may read the
/// file. Throws `std::system_error`.
void replace_file(const std::filesystem::path& path, std::span<const char> bytes);

/// Absent if there is no such file. Throws `std::system_error`.
std::optional<std::vector<char>> read_file_if_any(const std::filesystem::path& path);

} // namespace troupe::transport
