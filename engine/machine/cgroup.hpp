#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

/// The limits that cgroups, v1 or v2, put on this process. A limit on any ancestor binds too, so
/// each is the tightest on the way up. Absent: no limit.
namespace troupe::engine::cgroup {

/// Whole cores' worth of CPU time; 0 for a fraction of one.
std::optional<std::uint64_t> core_quota(const std::filesystem::path& root);

/// The limit, less what is in use and cannot be dropped.
std::optional<std::uint64_t> memory_room_bytes(const std::filesystem::path& root);

} // namespace troupe::engine::cgroup
