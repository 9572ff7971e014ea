#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

/// What this process may use of its machine. Each function reads `proc` and `sys` under `root`,
/// and takes a file that is missing or garbled as no limit.
namespace troupe::engine {

/// Threads that can run at once: the smaller of the CPU affinity and the cgroup's quota, rounded
/// down. At least 1.
std::uint32_t usable_cores(const std::filesystem::path& root = "/");

/// The same, but the hyperthreads of one core count once, since they share its vector units. This
/// is the number of compute threads to start.
std::uint32_t usable_physical_cores(const std::filesystem::path& root = "/");

/// Memory that can still be taken: the smaller of `MemAvailable` and the room under the cgroup's
/// limit. File cache that the kernel can drop counts as room.
std::uint64_t usable_memory_bytes(const std::filesystem::path& root = "/");

/// Such as "AMD EPYC 25 1": its name and its numbers, since a virtual machine may give one name to
/// several generations.
std::string cpu_model(const std::filesystem::path& root = "/");

} // namespace troupe::engine
