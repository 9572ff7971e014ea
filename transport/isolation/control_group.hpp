#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

#include "transport/isolation/held_folder.hpp"
#include "transport/process/file_descriptor.hpp"

namespace troupe::transport {

/// The folders of the node's own control group. Workers get groups only below these.
struct cgroup_parents {
  /// Of version 2, which serves instead of the other two if it is present.
  std::optional<std::filesystem::path> unified;
  std::optional<std::filesystem::path> cpu;
  std::optional<std::filesystem::path> memory;
};

/// Makes the groups below `own`, of version 2, able to limit CPU and memory. The kernel allows that
/// only in a group without processes, so this one and its children move into one below. It fails,
/// and moves nothing, if the group has any other process.
bool open_unified_cgroup(const std::filesystem::path& own);

/// One worker's group in one hierarchy, of either version.
class control_group {
public:
  /// Throws `std::system_error` if the node may not have one.
  explicit control_group(const std::filesystem::path& parent);

  /// Swap counts too. Returns whether the limit is set.
  [[nodiscard]] bool limit_memory(std::uint64_t bytes) const;
  void limit_cpus(std::uint64_t count) const;
  /// Whether anything else that wakes on its cores runs first. It needs Linux 5.15.
  void give_way(bool is_wanted) const;

  /// Moves the calling process here. Safe between `fork` and `exec`.
  [[nodiscard]] bool enter() const;

  /// Whether the kernel has killed one of its processes for lack of memory.
  [[nodiscard]] bool has_run_out() const;
  [[nodiscard]] std::optional<std::uint64_t> peak_memory_bytes() const;

  /// For which its quota of CPU has held it back.
  [[nodiscard]] std::chrono::nanoseconds throttled_time() const;

  /// Kills its processes, and waits a short while for them to end.
  void empty() const;

private:
  [[nodiscard]] std::filesystem::path file(std::string_view name) const;

  held_folder folder_;
  file_descriptor members_;
};

} // namespace troupe::transport
