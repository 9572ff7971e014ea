#include "transport/process/vitals.hpp"

#include <unistd.h>

#include <filesystem>

#include "transport/process/proc_files.hpp"

namespace troupe::transport {
namespace {

std::uint32_t count_active_threads(const std::filesystem::path& process) {
  std::uint32_t count = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator thread(process / "task", error), end;
       !error && thread != end; thread.increment(error)) {
    const char state = read_task_status(thread->path()).value_or(task_status{}).state;
    count += state == 'R' || state == 'D' ? 1 : 0;
  }
  return count;
}

} // namespace

cluster::process_vitals read_vitals(std::int32_t pid, vitals_depth depth) {
  const std::filesystem::path process = proc_folder(pid);
  const task_status status = read_task_status(process).value_or(task_status{});
  const cluster::duration tick =
      cluster::duration(std::chrono::seconds(1)) / ::sysconf(_SC_CLK_TCK);
  return {.is_stopped = status.state == 'T' || status.state == 't',
          .cpu_time = tick * status.cpu_ticks,
          .active_threads = depth == vitals_depth::threads ? count_active_threads(process) : 0};
}

} // namespace troupe::transport
