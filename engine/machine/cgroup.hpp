#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

/// The limits that cgroups, v1 or v2, put on this process. A limit on any ancestor binds too, so
/// each is the tightest on the way up. Absent: no limit.
namespace troupe::engine::cgroup {

/// Whole cores' worth of CPU time; 0 for a fraction of one.
std::optional<std::uint64_t> core_quota(const std::filesystem::path& root);

/// The limit, less what is in use and cannot be dropped.
std::optional<std::uint64_t> memory_room_bytes(const std::filesystem::path& root);

/// The folder of this process's own group in the v1 hierarchy of that controller, or for an empty
/// name in the v2 hierarchy. Absent if it is not mounted.
std::optional<std::filesystem::path> own_folder(const std::filesystem::path& root,
                                                std::string_view controller);

} // namespace troupe::engine::cgroup
