#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string_view>

namespace troupe::transport {

struct task_status {
  char state = '?';
  std::int32_t parent = 0;
  std::int64_t cpu_ticks = 0;
  std::uint64_t start_ticks = 0;
};

std::filesystem::path proc_folder(std::int32_t pid);

/// From the folder of a process or of a thread. Absent if it has ended.
std::optional<task_status> read_task_status(const std::filesystem::path& folder);

/// Of lines such as "RssAnon: 5 kB". Absent if the file has none of those names.
std::optional<std::uint64_t> sum_fields(const std::filesystem::path& file,
                                        std::initializer_list<std::string_view> names);

} // namespace troupe::transport
