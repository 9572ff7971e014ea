#include "transport/process/vitals.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace troupe::transport {
namespace {

struct task_status {
  char state = '?';
  std::int64_t cpu_ticks = 0;
};

task_status read_task_status(const std::filesystem::path& folder) {
  std::string line;
  std::getline(std::ifstream(folder / "stat"), line, '\0');
  // The name comes before, in brackets, and may hold any character.
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  task_status status;
  fields >> status.state;
  constexpr int fields_before_times = 10;
  std::string skipped;
  for (int count = 0; count < fields_before_times; ++count) {
    fields >> skipped;
  }
  std::int64_t user_ticks = 0;
  std::int64_t system_ticks = 0;
  fields >> user_ticks >> system_ticks;
  status.cpu_ticks = user_ticks + system_ticks;
  return status;
}

std::uint32_t count_active_threads(const std::filesystem::path& process) {
  std::uint32_t count = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator thread(process / "task", error), end;
       !error && thread != end; thread.increment(error)) {
    const char state = read_task_status(thread->path()).state;
    count += state == 'R' || state == 'D' ? 1 : 0;
  }
  return count;
}

} // namespace

cluster::process_vitals read_vitals(std::int32_t pid, vitals_depth depth) {
  const std::filesystem::path process = "/proc/" + std::to_string(pid);
  const task_status status = read_task_status(process);
  const cluster::duration tick =
      cluster::duration(std::chrono::seconds(1)) / ::sysconf(_SC_CLK_TCK);
  return {.is_stopped = status.state == 'T' || status.state == 't',
          .cpu_time = tick * status.cpu_ticks,
          .active_threads = depth == vitals_depth::threads ? count_active_threads(process) : 0};
}

} // namespace troupe::transport
