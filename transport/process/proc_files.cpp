#include "transport/process/proc_files.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>

namespace troupe::transport {
namespace {

void skip_fields(std::istream& fields, int count) {
  for (std::string skipped; count > 0; --count) {
    fields >> skipped;
  }
}

} // namespace

std::filesystem::path proc_folder(std::int32_t pid) {
  return "/proc/" + std::to_string(pid);
}

std::optional<task_status> read_task_status(const std::filesystem::path& folder) {
  constexpr int fields_before_times = 9;
  constexpr int fields_before_start = 6;
  std::string line;
  std::getline(std::ifstream(folder / "stat"), line, '\0');
  // The name comes before, in brackets, and may hold any character.
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  task_status status;
  fields >> status.state >> status.parent;
  skip_fields(fields, fields_before_times);
  std::int64_t user_ticks = 0;
  std::int64_t system_ticks = 0;
  fields >> user_ticks >> system_ticks;
  status.cpu_ticks = user_ticks + system_ticks;
  skip_fields(fields, fields_before_start);
  fields >> status.start_ticks;
  return fields ? std::optional(status) : std::nullopt;
}

std::optional<std::uint64_t> sum_fields(const std::filesystem::path& file,
                                        std::initializer_list<std::string_view> names) {
  std::optional<std::uint64_t> total;
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    const std::string_view name = std::string_view(line).substr(0, line.find_first_of(" \t"));
    if (std::ranges::count(names, name) > 0) {
      total = total.value_or(0) + std::strtoull(line.c_str() + name.size(), nullptr, 10);
    }
  }
  return total;
}

} // namespace troupe::transport
