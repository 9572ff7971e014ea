#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

/// The small text formats of `proc` and `sys`.
namespace troupe::engine::kernel_files {

/// Empty if the file cannot be read.
std::string read(const std::filesystem::path& file);

/// The pieces between separators, without empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

/// The number that `text` starts with. Absent for "max" and "-1", which both mean no limit.
std::optional<std::uint64_t> number(std::string_view text);

/// The word after `key`, in lines such as "MemAvailable: 5 kB". Empty if no line starts with it.
std::string_view field(std::string_view text, std::string_view key);

/// The members of a list such as "0-3,8".
std::set<std::uint64_t> cpu_list(std::string_view text);

} // namespace troupe::engine::kernel_files
